//! Random edits, as shell scripts that run at the top of a repository. An edit that does not fit
//! the files fails by itself, and the rest go on.

use proptest::{
    prelude::Rng,
    test_runner::{RngAlgorithm, TestRng},
};

/// Few, so that edits meet. Some are folders of others, or differ from them only in case.
const PATHS: &[&str] = &[
    "a.txt",
    "vault.txt",
    "lib/b.txt",
    "far/c.txt",
    "far/new.txt",
    "app/d.txt",
    "app/D.txt",
    "app/笔记 -e.txt",
    "app/f.dat",
    "app/private.txt",
    "app/src",
    "app/src/g.txt",
    "app/src/deep/h.txt",
    "app/Docs/i.txt",
    "app/Docs/new.txt",
    "app/empty/j.txt",
    "app/inner/k.txt",
    "app/locked/l.txt",
];
const IGNORED: &[&str] = &["app/.env", "app/data/m.txt", "app/Docs/n.log"];

#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    User,
    Worker,
}

pub struct Dice {
    rng: TestRng,
    tokens: u32,
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        let seed = [seed.to_le_bytes(); 4].concat();
        Self { rng: TestRng::from_seed(RngAlgorithm::ChaCha, &seed), tokens: 0 }
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.rng.next_u32() as usize % limit
    }

    pub fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn token(&mut self) -> String {
        self.tokens += 1;
        format!("T{}.", self.tokens)
    }

    /// A command that writes a new file of nine lines.
    pub fn new_file(&mut self, path: &str) -> String {
        let lines: Vec<String> = (0..9).map(|_| self.token()).collect();
        format!("{} printf '%s\\n' {} > '{path}'", make_way(path), lines.join(" "))
    }

    /// A few edits to paths that begin with `within`.
    pub fn edits(&mut self, author: Author, within: &str) -> String {
        let count = 1 + self.below(4);
        let edits: Vec<String> = (0..count).map(|_| self.edit(author, within)).collect();
        format!("{{\n{}\n}} 2>/dev/null\ntrue\n", edits.join("\n"))
    }

    /// What a check does: it may format a file and leave litter, and does the same each time.
    pub fn check(&mut self, within: &str) -> String {
        let mut script = String::new();
        if self.one_in(2) {
            let path = self.path(within);
            script += &format!("{}\n", self.edit_line(path));
        }
        if self.one_in(2) {
            script += &format!("echo {} > app/litter\n", self.token());
        }
        script + "test ! -e app/broken\n"
    }

    fn path(&mut self, within: &str) -> &'static str {
        let paths: Vec<&str> =
            PATHS.iter().copied().filter(|path| path.starts_with(within)).collect();
        self.pick(&paths)
    }

    fn edit(&mut self, author: Author, within: &str) -> String {
        let (path, other) = (self.path(within), self.path(within));
        match self.below(40) {
            0..12 => self.edit_line(path),
            12..18 => self.new_file(path),
            18..22 => format!("rm -rf '{path}'"),
            22..26 => format!("[ ! -d '{other}' ] && {} mv '{path}' '{other}'", make_way(other)),
            26 | 27 => {
                let (from, to) = self.pick(&[("Docs", "docs"), ("d.txt", "D.txt")]);
                format!("mv app/{from} app/moving && mv app/moving app/{to}")
            }
            28 => format!("[ ! -L '{path}' ] && [ -f '{path}' ] && chmod u+x '{path}'"),
            29 => format!("rm -rf '{path}'; ln -s {} '{path}'", self.pick(&["keep", "/no/where"])),
            30 | 31 => format!("{} printf '{}\\0' > '{path}'", make_way(path), self.token()),
            32 if self.one_in(4) => {
                format!(
                    "{}; dd if=/dev/null of=app/large bs=1048576 seek=17",
                    self.new_file("app/large")
                )
            }
            33 => self.pick(&["touch app/broken", "rm app/broken"]).into(),
            34 => {
                let ignored = self.pick(IGNORED);
                self.new_file(ignored)
            }
            35 => {
                let moves = [
                    "mv app/data app/moved",
                    "mv app/.env app/env.old",
                    "cp app/.env app/env.copy; echo > app/.env",
                ];
                self.pick(&moves).into()
            }
            36 => {
                let folder = format!("app/cache-{}", self.token());
                format!("{}; chmod a-w {folder}", self.new_file(&format!("{folder}/file")))
            }
            37 if author == Author::User => {
                format!("[ ! -L '{path}' ] && [ -f '{path}' ] && chmod go-rwx '{path}'")
            }
            38 if author == Author::User => format!("mkdir -p app/bare-{}", self.token()),
            _ => self.edit_line(path),
        }
    }

    /// Lines that are far apart merge, and the same line conflicts.
    fn edit_line(&mut self, path: &str) -> String {
        let (line, token) = (self.pick(&[1, 5, 9]), self.token());
        format!(
            "[ ! -L '{path}' ] && [ \"$(grep -c . '{path}' 2>/dev/null)\" = 9 ] && \
             text=$(sed '{line}s/T[0-9]*\\./{token}/' '{path}') && printf '%s\\n' \"$text\" > '{path}'"
        )
    }
}

/// The start of a command that is to write `path`, and must not write through a link.
fn make_way(path: &str) -> String {
    format!("[ ! -L '{path}' ] && mkdir -p \"$(dirname '{path}')\" &&")
}
