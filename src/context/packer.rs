//! Fills a pack: first what all of a plan's calls share, then what this one needs besides.

use rayon::{iter::Either, prelude::*};
use rustc_hash::FxHashSet;

use super::{
    Codebase, Topic,
    choose::{self, Choice, Form, Sent},
    outline,
    pack::{self, Included, Level, Omitted, Pack},
    query::Query,
    rank::{self, Ranked},
    secrets,
    signals::Signals,
    source,
    survey::Survey,
};
use crate::{domain::plan::Mode, text::tokens};

/// Percentages of the budget, when not all fits.
const SHARED: usize = 80;
const FOR_NAMES: usize = 3;
const FOR_OUTLINES: usize = 2;

#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub mode: Mode,
    /// The same for all of a plan's calls, so that their prompts start alike.
    pub topic: Topic<'a>,
    /// What this call is about besides, such as how to revise the plan.
    pub focus: Option<Topic<'a>>,
    /// Files to give in full before any other, even in `lsp` mode.
    pub pinned: &'a [String],
    pub budget: usize,
    /// The budget of a call with no request, which is the same for all.
    pub ceiling: usize,
}

impl<'a> Wanted<'a> {
    pub fn new(topic: Topic<'a>, mode: Mode, budget: usize) -> Self {
        Self { mode, topic, focus: None, pinned: &[], budget, ceiling: budget }
    }
}

impl Codebase {
    pub fn pack(&self, wanted: &Wanted) -> Pack {
        let mut packer =
            Packer { codebase: self, wanted, pack: Pack::default(), sent: Sent::default() };
        if wanted.mode == Mode::None {
            return packer.pack;
        }
        let (ranked, unfit) = self.rank(wanted.topic, wanted.mode);
        packer.pack.omitted.extend(self.omitted.iter().cloned().chain(unfit));
        if wanted.mode != Mode::FileStructure {
            packer.add_text(&ranked);
        }
        packer.add_names(&ranked);
        self.outlines.trim();
        packer.pack
    }

    /// Whether a pack would have all that its mode asks for.
    pub fn fits(&self, wanted: &Wanted) -> bool {
        let cost = |path: &String| match wanted.mode {
            Mode::Full => self.read(path).map_or(0, |text| cost_of_block(path, Level::Full, &text)),
            Mode::Lsp => self.read(path).map_or(0, |text| self.cost_of_outline(path, &text)),
            Mode::FileStructure => pack::name_cost(path),
            Mode::None => 0,
        };
        // A large codebase is known not to fit long before all of it has been read.
        let mut total = 0;
        self.files.chunks(64).all(|batch| {
            total += batch.par_iter().map(cost).sum::<usize>();
            total <= wanted.budget
        })
    }

    fn cost_of_outline(&self, path: &str, text: &str) -> usize {
        match self.outlines.outline(path, text) {
            Some(outline) => cost_of_block(path, Level::Outline, &outline.text),
            None => pack::name_cost(path),
        }
    }

    /// For fitting the weights.
    pub fn signals(&self, topic: Topic) -> Signals {
        let query = Query::new(topic);
        Signals::new(&query, &self.survey(&query, Mode::Full).0)
    }

    fn rank(&self, topic: Topic, mode: Mode) -> (Vec<Ranked<'_>>, Vec<Omitted>) {
        let query = Query::new(topic);
        let (surveys, unfit) = self.survey(&query, mode);
        (rank::rank(&query, surveys), unfit)
    }

    fn survey(&self, query: &Query, mode: Mode) -> (Vec<Survey<'_>>, Vec<Omitted>) {
        self.files.par_iter().partition_map(|path| {
            let text =
                if mode == Mode::FileStructure { Ok(String::new()) } else { self.read(path) };
            match text {
                Ok(text) => Either::Left(Survey::new(path, &text, query)),
                Err(reason) => Either::Right(Omitted::new(path, reason)),
            }
        })
    }

    fn render(&self, choice: &Choice) -> Option<Rendered> {
        let path = choice.file.path;
        let text = self.read(path).ok()?;
        let (file, is_masked) = match &choice.form {
            Form::Full => {
                let masked = secrets::mask(text.clone());
                (Included::new(path, Level::Full, &masked), masked != text)
            }
            Form::Excerpt(excerpt) => {
                // A key may span two pieces, and be recognised only as a whole.
                let masked = secrets::mask_keeping_lines(text.clone());
                let mut file =
                    Included::new(path, Level::Excerpt, &excerpt.text(choice.file, &masked)?);
                file.lines = excerpt.lines(choice.file);
                (file, masked != text)
            }
            Form::Outline => {
                let outline = self.outlines.outline(path, &text)?;
                (Included::new(path, Level::Outline, &outline.text), outline.is_masked)
            }
        };
        Some(Rendered { file, is_masked })
    }
}

/// A file that is ready to go into a pack, if there is room.
struct Rendered {
    file: Included,
    is_masked: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    /// It ends once the pack has `enough` tokens, or at a file that does not fit.
    Shared {
        enough: usize,
    },
    Own,
}

struct Packer<'a> {
    codebase: &'a Codebase,
    wanted: &'a Wanted<'a>,
    pack: Pack,
    sent: Sent,
}

impl<'a> Packer<'a> {
    fn add_text(&mut self, ranked: &'a [Ranked<'a>]) {
        let Wanted { mode, budget, ceiling, pinned, .. } = *self.wanted;
        let files: Vec<&Ranked> = ranked.iter().collect();
        let is_pinned = |file: &&Ranked| pinned.iter().any(|path| path == file.path());
        let (pinned, others): (Vec<&Ranked>, Vec<&Ranked>) =
            files.iter().copied().partition(is_pinned);

        let in_full: usize = with_text(&files).map(|file| choose::cost_in_full(&file.survey)).sum();
        if mode == Mode::Full && in_full <= budget {
            self.fill(&whole(&pinned), budget, Part::Own);
            self.fill(&whole(&others), budget, Part::Shared { enough: usize::MAX });
            return;
        }
        self.pack.is_partial = mode == Mode::Full;
        let all_names: usize = files.iter().map(|file| tokens::estimate(file.path()) + 1).sum();
        let for_names = |budget: usize| all_names.min(budget * FOR_NAMES / 100);
        let limit = budget - for_names(budget);
        self.fill(&whole(&pinned), limit, Part::Own);

        let planned = steady_room(limit - self.pack.tokens, ceiling - for_names(ceiling));
        let choices = self.choices(&files, planned);
        let enough = self.pack.tokens + planned * SHARED / 100;
        let rest = self.fill(&choices, limit, Part::Shared { enough });
        if let Some(focus) = self.wanted.focus
            && !rest.is_empty()
        {
            self.add_for_focus(focus, limit);
        } else {
            self.fill(rest, limit, Part::Own);
        }
    }

    fn add_for_focus(&mut self, focus: Topic, limit: usize) {
        let (ranked, _) = self.codebase.rank(focus, self.wanted.mode);
        let choices = self.choices(&Vec::from_iter(&ranked), limit - self.pack.tokens);
        self.fill(&choices, limit, Part::Own);
    }

    /// Text for `room` tokens, then the outlines of the other files, for as many as will fit.
    fn choices<'b>(&self, files: &[&'b Ranked<'b>], room: usize) -> Vec<Choice<'b>> {
        let files: Vec<&Ranked> = with_text(files).collect();
        let mut choices = Vec::new();
        if self.wanted.mode == Mode::Full {
            choices = choose::choose(&files, room - room * FOR_OUTLINES / 100, &self.sent);
        }
        let chosen: FxHashSet<&str> = choices.iter().map(|one| one.file.path).collect();
        for file in files {
            let is_new = !chosen.contains(file.path()) && !self.sent.contains_key(file.path());
            if is_new && outline::is_supported(file.path()) {
                choices.push(Choice { file: &file.survey, form: Form::Outline });
            }
        }
        choices
    }

    /// Adds `choices` in order while the pack stays within `limit`. Returns those that
    /// are left when the shared part ends.
    fn fill<'b, 'c>(
        &mut self,
        choices: &'b [Choice<'c>],
        limit: usize,
        part: Part,
    ) -> &'b [Choice<'c>] {
        let mut done = 0;
        while done < choices.len() {
            // In batches, so that little is parsed in vain once the room is spent.
            let batch_size = (limit.saturating_sub(self.pack.tokens) / 4000).clamp(8, 128);
            let batch = &choices[done..choices.len().min(done + batch_size)];
            let codebase = self.codebase;
            let rendered: Vec<Option<Rendered>> =
                batch.par_iter().with_max_len(1).map(|choice| codebase.render(choice)).collect();
            let mut skipped_any = false;
            for (choice, rendered) in batch.iter().zip(rendered) {
                if matches!(part, Part::Shared { enough } if self.pack.tokens >= enough) {
                    return &choices[done..];
                }
                match rendered {
                    Some(Rendered { file, .. }) if self.pack.tokens + file.tokens > limit => {
                        if part != Part::Own {
                            return &choices[done..];
                        }
                        skipped_any = true;
                        self.pack.is_partial = true;
                    }
                    Some(rendered) => self.add(choice, rendered, part),
                    None => {}
                }
                done += 1;
            }
            let is_nearly_full = self.pack.tokens + limit / 200 + 200 > limit;
            if skipped_any && is_nearly_full {
                break;
            }
        }
        &[]
    }

    fn add(&mut self, choice: &Choice, rendered: Rendered, part: Part) {
        let Rendered { mut file, is_masked } = rendered;
        let is_new = self.sent.insert(file.path.clone(), choice.form.clone()).is_none();
        if is_masked && is_new {
            self.pack.omitted.push(Omitted::new(&file.path, "only its keys, which are masked"));
        }
        file.is_shared = part != Part::Own;
        self.pack.add(file);
    }

    fn add_names(&mut self, ranked: &[Ranked]) {
        let paths = ranked.iter().map(Ranked::path).filter(|path| !self.sent.contains_key(*path));
        self.pack.add_names(&paths.collect::<Vec<_>>(), self.wanted.budget);
    }
}

/// The room to choose for, which should not move with the length of a request or a diff: the
/// `usual` one if its shared part fits, and else one of a few steps below it.
fn steady_room(room: usize, usual: usize) -> usize {
    if usual * SHARED / 100 <= room {
        return usual;
    }
    let step = (usual / 16).min(room / 4).max(1);
    room / step * step
}

fn with_text<'a, 'b>(files: &'b [&'a Ranked<'a>]) -> impl Iterator<Item = &'a Ranked<'a>> + 'b {
    files.iter().copied().filter(|file| !source::is_lock_file(file.path()))
}

fn whole<'a>(files: &[&'a Ranked<'a>]) -> Vec<Choice<'a>> {
    with_text(files).map(|file| Choice { file: &file.survey, form: Form::Full }).collect()
}

fn cost_of_block(path: &str, level: Level, text: &str) -> usize {
    tokens::estimate(text) + pack::frame_cost(path, level)
}
