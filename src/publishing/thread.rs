//! An issue's body and comments, written so that nothing is posted twice.

use serde_json::Value;

use super::digest;
use crate::{
    domain::plan::Revision,
    error::{Code, Result},
    github::{Issues, body},
    json::string,
};

pub struct Thread<'a> {
    issues: &'a Issues,
    number: u32,
    key: &'a str,
    /// As they were when the thread was read.
    comments: Vec<Value>,
}

impl<'a> Thread<'a> {
    pub fn read(issues: &'a Issues, number: u32, key: &'a str) -> Result<Self> {
        Ok(Self { issues, number, key, comments: issues.comments(number)? })
    }

    /// Posts as much of `text` as fits in one comment, unless a note of this `name` is there.
    pub fn note(&self, name: &str, text: &str) -> Result<()> {
        let key = format!("{}/{name}", self.key);
        if self.marked(&key).next().is_none() {
            self.issues.comment(self.number, &body::write(body::split(text)[0], &key, &[]))?;
        }
        Ok(())
    }

    /// The body is switched only once all its parts are there, so it always reads whole.
    pub fn replace_text(&self, title: Option<&str>, revision: &Revision) -> Result<()> {
        let parts = body::split(&revision.draft.markdown);
        let mut new_ids = Vec::new();
        for (index, part) in parts.iter().enumerate().skip(1) {
            let name = format!("part-{}-{index}", revision.number);
            new_ids.push(self.post_part(&name, part)?);
        }
        let issue = self.issues.get(self.number)?;
        let (_, old_ids) = body::read(string(&issue["body"]));
        self.issues.edit(self.number, title, &body::write(parts[0], self.key, &new_ids))?;

        let part_key = format!("{}/part-", self.key);
        for comment in &self.comments {
            let Some(id) = comment["id"].as_u64() else { continue };
            let is_our_part = string(&comment["body"]).contains(&part_key);
            if is_our_part && old_ids.contains(&id) && !new_ids.contains(&id) {
                self.issues.delete_comment(id)?;
            }
        }
        Ok(())
    }

    /// The id of the comment that holds `part`, which is posted unless an earlier attempt did that.
    ///
    /// Anyone can write our mark, and a plan holds commands, so the text has to be the same too.
    fn post_part(&self, name: &str, part: &str) -> Result<u64> {
        let key = format!("{}/{name}", self.key);
        let holds_part =
            |comment: &&Value| digest(&body::read(string(&comment["body"])).0) == digest(part);
        let comment = match self.marked(&key).find(holds_part) {
            Some(earlier) => earlier,
            None => &self.issues.comment(self.number, &body::continuation(part, &key))?,
        };
        comment["id"].as_u64().ok_or_else(|| {
            Code::Unavailable.error("GitHub's answer is not a comment", "Try again.")
        })
    }

    fn marked(&self, key: &str) -> impl Iterator<Item = &Value> {
        let mark = body::mark(key);
        self.comments.iter().filter(move |comment| string(&comment["body"]).contains(&mark))
    }
}
