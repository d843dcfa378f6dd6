//! How likely a request is to touch each file, and each piece of it.
//!
//! Both are softmax models over the [`signals`](super::signals). `benches/fit.py` fits their
//! weights to the commits of real projects, and `benches/relevance.py` measures them on others.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;

use super::{
    mentions::Mentioned,
    query::Query,
    signals::{Columns, Signals},
    survey::Survey,
};

/// This much of a file's chance is spread evenly over its text. A report says less about where
/// the fix will go than the commit messages that the weights come from.
const DOUBT: f32 = 0.15;

#[derive(Deserialize)]
struct Weights {
    files: BTreeMap<String, f32>,
    pieces: BTreeMap<String, f32>,
}

static WEIGHTS: LazyLock<Weights> =
    LazyLock::new(|| toml::from_str(include_str!("weights.toml")).expect("the weights are valid"));

pub struct Ranked<'a> {
    pub survey: Survey<'a>,
    /// The logarithm of its chance, up to a constant.
    pub score: f32,
    /// For each piece, its share of that chance.
    pub shares: Vec<f32>,
    pub mentioned: Mentioned,
}

impl Ranked<'_> {
    pub fn path(&self) -> &str {
        self.survey.path
    }
}

/// The most likely first.
pub fn rank<'a>(query: &Query, files: Vec<Survey<'a>>) -> Vec<Ranked<'a>> {
    let Signals { of_files, of_pieces, mentioned, .. } = Signals::new(query, &files);
    let all_pieces = files.iter().map(|file| file.pieces.len()).sum();
    let file_scores = scores(&WEIGHTS.files, &of_files, files.len());
    let piece_scores = scores(&WEIGHTS.pieces, &of_pieces, all_pieces);

    let mut rest = piece_scores.as_slice();
    let mut ranked = Vec::new();
    for ((survey, score), mentioned) in files.into_iter().zip(file_scores).zip(mentioned) {
        let own;
        (own, rest) = rest.split_at(survey.pieces.len());
        ranked.push(Ranked { shares: shares(&survey, own), survey, score, mentioned });
    }
    ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
    ranked
}

fn scores(weights: &BTreeMap<String, f32>, signals: &Columns, count: usize) -> Vec<f32> {
    let mut scores = vec![0.0; count];
    for (name, weight) in weights {
        for (score, value) in scores.iter_mut().zip(signals.get(name).into_iter().flatten()) {
            *score += weight * value;
        }
    }
    scores
}

fn shares(file: &Survey, scores: &[f32]) -> Vec<f32> {
    let total: f32 = scores.iter().map(|score| score.exp()).sum();
    let by_size = file.pieces.iter().map(|piece| piece.tokens as f32 / file.tokens.max(1) as f32);
    let share =
        |(score, by_size): (&f32, f32)| (1.0 - DOUBT) * score.exp() / total + DOUBT * by_size;
    scores.iter().zip(by_size).map(share).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_signal_has_a_weight_and_every_weight_a_signal() {
        let query = Query::new("a request".into());
        let signals = Signals::new(&query, &[Survey::new("a.py", "def a():\n    pass\n", &query)]);
        assert!(signals.of_files.keys().eq(WEIGHTS.files.keys()));
        assert!(signals.of_pieces.keys().eq(WEIGHTS.pieces.keys()));
    }
}
