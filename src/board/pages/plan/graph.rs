//! The steps of a plan, each to the right of those that it depends on.

use maud::{Markup, html};

use crate::{
    board::{address::Address, html::plain, words::Label},
    id::{JobId, StepId},
    text::language::Language,
};

const WIDTH: usize = 216;
const HEIGHT: usize = 58;
const ACROSS: usize = WIDTH + 52;
const DOWN: usize = HEIGHT + 18;
/// Room for the outline of a node that has the focus.
const MARGIN: usize = 4;

pub struct Node<'a> {
    pub id: &'a StepId,
    pub name: &'a str,
    pub depends_on: &'a [StepId],
    pub state: Label,
    pub task: Option<JobId>,
}

#[derive(Clone, Copy)]
struct Place {
    column: usize,
    row: usize,
}

impl Place {
    fn corner(self) -> (usize, usize) {
        (MARGIN + self.column * ACROSS, MARGIN + self.row * DOWN)
    }
}

/// Each node comes after those that it depends on.
pub fn graph(lang: Language, nodes: &[Node]) -> Markup {
    let mut places: Vec<Place> = Vec::new();
    let mut edges = Vec::new();
    for node in nodes {
        let earlier =
            nodes.iter().zip(&places).filter(|(other, _)| node.depends_on.contains(other.id));
        let sources: Vec<Place> = earlier.map(|(_, place)| *place).collect();
        let column = sources.iter().map(|source| source.column + 1).max().unwrap_or(0);
        let place =
            Place { column, row: places.iter().filter(|other| other.column == column).count() };
        edges.extend(sources.into_iter().map(|source| edge(source, place)));
        places.push(place);
    }
    let width = places.iter().map(|place| place.corner().0).max().unwrap_or(0) + WIDTH + MARGIN;
    let height =
        places.iter().map(|place| place.corner().1).max().unwrap_or(0) + HEIGHT + MARGIN + 6;
    html! {
        div #graph .scrolls tabindex="0" {
            svg.graph width=(width) height=(height) role="group"
                aria-label=(lang.pick("The order of the steps", "步骤的先后关系")) {
                @for edge in edges { path d=(edge) {} }
                @for (node, place) in nodes.iter().zip(places) { (draw(lang, node, place)) }
            }
        }
    }
}

/// One that passes other columns runs between their rows, so that it seems to touch no node.
fn edge(from: Place, to: Place) -> String {
    let bend = |(x1, y1): (usize, usize), (x2, y2): (usize, usize)| {
        let middle = x1.midpoint(x2);
        format!("C{middle} {y1} {middle} {y2} {x2} {y2}")
    };
    let start = (from.corner().0 + WIDTH, from.corner().1 + HEIGHT / 2);
    let end = (to.corner().0, to.corner().1 + HEIGHT / 2);
    let opening = format!("M{} {}", start.0, start.1);
    if to.column == from.column + 1 {
        return opening + &bend(start, end);
    }
    let (gap, lane) = (ACROSS - WIDTH, start.1.min(end.1) + DOWN / 2);
    let (enters, leaves) = ((start.0 + gap, lane), (end.0 - gap, lane));
    format!("{opening}{}H{}{}", bend(start, enters), leaves.0, bend(leaves, end))
}

fn draw(lang: Language, node: &Node, place: Place) -> Markup {
    let (x, y) = place.corner();
    html! {
        a.(node.state.tone) href=[node.task.map(Address::task)] data-step=(node.id) {
            title { (node.name) }
            rect x=(x) y=(y) width=(WIDTH) height=(HEIGHT) rx="8" {}
            foreignObject x=(x + 14) y=(y + 9) width=(WIDTH - 26) height="22" {
                div.name { (plain(node.name)) }
            }
            circle cx=(x + 18) cy=(y + 40) r="4" {}
            text.state x=(x + 28) y=(y + 44) { (node.state.words(lang)) }
        }
    }
}
