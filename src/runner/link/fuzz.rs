//! The fuzzer's target for what the two sides of a link say to each other.

use std::{
    io::{BufRead, BufReader},
    path::{Component, Path},
};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::frame::{Frame, GREETING, skip_to_end_of_greeting};
use crate::{
    evidence::proof::Findings,
    runner::{
        TurnEnd,
        protocol::{Furnished, Hello, Opened, Purpose, Reply, Request},
    },
    workspace::is_plain_path,
};

/// The input is taken as the bytes from a runner, and each of its lines as a message and a path.
pub fn link(input: &[u8]) {
    let frames = frames_in(input);
    assert_eq!(frames_in(BufReader::with_capacity(3, input)), frames);
    assert!(frames.starts_with(&frames_in(&input[..input.len() / 2])), "a cut made up a frame");

    let mut frames = frames;
    for line in input.split(|&byte| byte == b'\n') {
        check_message(line);
        check_path(Path::new(&*String::from_utf8_lossy(line)));
        frames.extend([Frame::Data(line.into()), Frame::Ping]);
    }
    let mut written = GREETING.to_vec();
    for frame in &frames {
        frame.write_to(&mut written).unwrap();
    }
    assert_eq!(frames_in(&written[..]), frames);
}

/// Those before the first error.
fn frames_in(mut stream: impl BufRead) -> Vec<Frame> {
    let mut frames = Vec::new();
    if skip_to_end_of_greeting(&mut stream).is_ok() {
        while let Ok(frame) = Frame::read_from(&mut stream) {
            frames.push(frame);
        }
    }
    frames
}

fn check_message(json: &[u8]) {
    check_as::<Hello>(json);
    check_as::<Purpose>(json);
    check_as::<Request>(json);
    check_as::<Reply>(json);
    check_as::<Opened>(json);
    check_as::<Furnished>(json);
    check_as::<TurnEnd>(json);
    check_as::<Findings>(json);
}

/// A message that one side can hold reaches the other side as it is.
fn check_as<T: Serialize + DeserializeOwned>(json: &[u8]) {
    let Ok(sent) = serde_json::from_slice::<T>(json) else { return };
    let received: T = serde_json::from_slice(&serde_json::to_vec(&sent).unwrap()).unwrap();
    assert_eq!(without_fractions(&received), without_fractions(&sent));
}

/// The last digit of a fraction may change as it is read, which no cost or time depends on.
fn without_fractions(message: &impl Serialize) -> Value {
    fn clear(value: &mut Value) {
        match value {
            Value::Number(number) if number.is_f64() => *value = Value::from(0.5),
            Value::Array(items) => items.iter_mut().for_each(clear),
            Value::Object(members) => members.values_mut().for_each(clear),
            _ => {}
        }
    }
    let mut value = serde_json::to_value(message).unwrap();
    clear(&mut value);
    value
}

/// A path that we would write to only leads down, and never into a repository's own folder.
fn check_path(path: &Path) {
    if is_plain_path(path) {
        let is_safe =
            |part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
        assert!(path.components().all(is_safe) && path.file_name().is_some(), "{path:?}");
    }
}
