//! An issue's body and comments, written so that nothing is posted twice.

use serde_json::Value;

use crate::{
    domain::plan::Revision,
    error::Result,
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
        self.post_once(name, |key| body::write(body::split(text)[0], key, &[]))?;
        Ok(())
    }

    /// The body is switched only once all its parts are there, so it always reads whole.
    pub fn replace_text(&self, title: Option<&str>, revision: &Revision) -> Result<()> {
        let parts = body::split(&revision.draft.markdown);
        let mut new_ids = Vec::new();
        for (index, part) in parts.iter().enumerate().skip(1) {
            let name = format!("part-{}-{index}", revision.number);
            new_ids.push(self.post_once(&name, |key| body::continuation(part, key))?);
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

    /// Returns the comment's id. `write_body` is given the key to mark the comment with.
    fn post_once(&self, name: &str, write_body: impl Fn(&str) -> String) -> Result<u64> {
        let key = format!("{}/{name}", self.key);
        let mark = body::mark(&key);
        let earlier = self.comments.iter().find(|comment| string(&comment["body"]).contains(&mark));
        let comment = match earlier {
            Some(earlier) => earlier,
            None => &self.issues.comment(self.number, &write_body(&key))?,
        };
        Ok(comment["id"].as_u64().unwrap_or_default())
    }
}
