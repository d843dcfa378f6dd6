//! Some of a file's pieces in full, among the signatures of the others.

use std::ops::Range;

use super::{
    pieces::Piece,
    survey::{self, Survey},
};

const GAP: &str = "…";
/// The tokens that mark a gap, or a signature without its body.
pub const MARK_TOKENS: usize = 4;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Shown {
    Nothing,
    Signature,
    Whole,
}

#[derive(Clone)]
pub struct Excerpt {
    /// One for each of the file's pieces.
    pub shown: Vec<Shown>,
}

impl Excerpt {
    pub fn empty(file: &Survey) -> Self {
        Self { shown: vec![Shown::Nothing; file.pieces.len()] }
    }

    pub fn has(&self, index: usize) -> bool {
        self.shown.get(index) == Some(&Shown::Whole)
    }

    /// The tokens that [`add`](Self::add) would take.
    pub fn cost_of(&self, file: &Survey, index: usize) -> usize {
        let joins_another = self.has(index + 1) || (index > 0 && self.has(index - 1));
        let gap = if joins_another { 0 } else { MARK_TOKENS };
        let containers = self.hidden_containers(file, index);
        let openings: usize = containers.iter().map(|&at| signature_cost(file, at)).sum();
        file.pieces[index].tokens as usize + gap + openings
    }

    /// Adds a piece in full, under the signatures of the classes that hold it.
    pub fn add(&mut self, file: &Survey, index: usize) {
        for container in self.hidden_containers(file, index) {
            self.shown[container] = Shown::Signature;
        }
        self.shown[index] = Shown::Whole;
    }

    fn hidden_containers(&self, file: &Survey, index: usize) -> Vec<usize> {
        let container = |&at: &usize| file.pieces[at].piece.container.map(|at| at as usize);
        let containers = std::iter::successors(container(&index), container);
        containers.filter(|&at| self.shown[at] == Shown::Nothing).collect()
    }

    /// Adds the signatures of all other definitions, if `room` has the tokens for that.
    pub fn complete_outline(&mut self, file: &Survey, room: &mut usize) {
        let is_missing = |&at: &usize| {
            self.shown[at] == Shown::Nothing && file.pieces[at].piece.signature.is_some()
        };
        let missing: Vec<usize> = (0..self.shown.len()).filter(is_missing).collect();
        let cost = missing.iter().map(|&at| signature_cost(file, at)).sum();
        let Some(left) = room.checked_sub(cost) else { return };
        *room = left;
        for index in missing {
            self.shown[index] = Shown::Signature;
        }
    }

    /// The first and last line of each stretch that is there in full, counted from 1.
    pub fn lines(&self, file: &Survey) -> Vec<[u32; 2]> {
        let mut stretches: Vec<[u32; 2]> = Vec::new();
        for index in (0..self.shown.len()).filter(|&index| self.has(index)) {
            let Range { start, end } = file.pieces[index].piece.lines;
            match stretches.last_mut() {
                Some([_, last]) if *last == start => *last = end,
                _ => stretches.push([start + 1, end]),
            }
        }
        stretches
    }

    /// `None` if `source` has lost lines since it was surveyed.
    pub fn text(&self, file: &Survey, source: &str) -> Option<String> {
        let lines: Vec<&str> = source.split_inclusive('\n').collect();
        let mut text = String::new();
        let mut is_gap_marked = false;
        for (piece, shown) in file.pieces.iter().zip(&self.shown) {
            let Piece { lines: ref own, signature, .. } = piece.piece;
            match (shown, signature) {
                (Shown::Whole, _) => {
                    text.extend(lines.get(own.start as usize..own.end as usize)?.iter().copied());
                }
                (Shown::Signature, Some(line)) => {
                    text.extend([survey::signature(lines.get(line as usize)?), " ", GAP, "\n"]);
                }
                _ if is_gap_marked => {}
                _ => text.extend([GAP, "\n"]),
            }
            is_gap_marked = *shown != Shown::Whole;
        }
        Some(text)
    }
}

fn signature_cost(file: &Survey, index: usize) -> usize {
    file.pieces[index].signature_tokens as usize + MARK_TOKENS
}
