//! Ten ports for each running job, so that the servers of its tests meet no other job's.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    io::ErrorKind,
    net::{Ipv4Addr, TcpListener},
    path::Path,
};

use crate::{error::Result, id::JobId, store::Db};

/// Below the ports that systems give to outgoing connections, and those of Kubernetes' nodes.
const LOWEST: u16 = 20_000;
const BLOCKS: u16 = 1000;
const PORTS: u16 = 10;

pub(super) fn assign(db: &Db, id: JobId) -> Result<()> {
    let dir = db.job(id)?.dir.unwrap_or_else(|| id.to_string().into());
    let taken = db.ports_in_use()?;
    match unserved(&dir).find(|first| !taken.contains(first)) {
        Some(first) => db.set_first_port(id, first),
        None => Ok(()),
    }
}

/// The first port of each block in which nothing listens.
///
/// The search begins at a block that follows from the job's directory. So the rounds of a chain
/// mostly get the same ports, and the jobs of another state directory other ones.
pub fn unserved(dir: &Path) -> impl Iterator<Item = u16> + use<> {
    let mut hasher = DefaultHasher::new();
    dir.hash(&mut hasher);
    let start = (hasher.finish() % u64::from(BLOCKS)) as u16;
    let firsts = (start..start + BLOCKS).map(|block| LOWEST + block % BLOCKS * PORTS);
    firsts.filter(|&first| !(first..first + PORTS).any(is_served))
}

fn is_served(port: u16) -> bool {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .is_err_and(|error| error.kind() == ErrorKind::AddrInUse)
}
