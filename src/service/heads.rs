//! The newest task of every chain, kept between calls. The feed says which to read again.

use crate::{
    error::Result,
    store::{ChainHead, Db},
};

#[derive(Default)]
pub(super) struct Heads {
    /// The last event that they reflect, once they have been read.
    seen: Option<i64>,
    all: Vec<ChainHead>,
}

impl Heads {
    /// As they are in this transaction, oldest first.
    pub fn current(&mut self, db: &Db) -> Result<&[ChainHead]> {
        if let Some(position) = self.oldest_change(db)? {
            let fresh = db.chain_heads(position)?;
            self.all.retain(|head| head.position < position);
            self.all.extend(fresh);
        }
        self.seen = Some(db.latest_event()?);
        Ok(&self.all)
    }

    fn oldest_change(&self, db: &Db) -> Result<Option<i64>> {
        let Some(seen) = self.seen else { return Ok(Some(0)) };
        let mut positions = Vec::new();
        for event in db.events_since(seen)? {
            positions.extend(db.position_of_chain(event.job)?);
        }
        Ok(positions.into_iter().min())
    }
}
