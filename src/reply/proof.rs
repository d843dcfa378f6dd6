//! What the checks prove: `proof`, `doubts` and `tests`, wherever they appear.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use crate::domain::{
    proof::{Assessment, Doubt, Proof, TestList},
    test_results::Counts,
};

#[derive(Clone, Serialize)]
pub struct ProofReply {
    pub proof: Proof,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Doubt>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestsReply>,
}

#[derive(Clone, Serialize)]
pub struct TestsReply {
    #[serde(flatten)]
    counts: Option<Counts>,
    #[serde(flatten, serialize_with = "in_camel_case")]
    pub lists: BTreeMap<TestList, Vec<String>>,
    /// How many more names each list has.
    #[serde(skip_serializing_if = "BTreeMap::is_empty", serialize_with = "in_camel_case")]
    pub omitted: BTreeMap<TestList, usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

impl From<Assessment> for ProofReply {
    fn from(Assessment { proof, comparison }: Assessment) -> Self {
        let has_tests = comparison.has_tests();
        let lists = comparison.lists.into_iter().map(|(list, names)| (list, Vec::from_iter(names)));
        let tests = TestsReply {
            counts: comparison.counts,
            lists: lists.collect(),
            omitted: comparison.omitted,
            notes: comparison.notes,
        };
        Self { proof, doubts: comparison.doubts, tests: has_tests.then_some(tests) }
    }
}

fn in_camel_case<V: Serialize, S: Serializer>(
    lists: &BTreeMap<TestList, V>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let name = |list: &TestList| match list {
        TestList::StillFailing => "stillFailing".into(),
        TestList::PassOnlyAsEdited => "passOnlyAsEdited".into(),
        TestList::NewlySkipped => "newlySkipped".into(),
        TestList::AddedPassingBefore => "addedPassingBefore".into(),
        one_word => one_word.to_string(),
    };
    serializer.collect_map(lists.iter().map(|(list, value)| (name(list), value)))
}
