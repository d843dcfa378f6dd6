//! Finding a plan by any of its names, and the plans that live on GitHub.

use std::{
    env,
    path::Path,
    time::{Duration, Instant},
};

use super::Service;
use crate::{
    domain::{
        plan::Plan,
        publication::{Publication, Reference, Repo},
    },
    error::{Error, Result, bad_cursor},
    github::{Gh, Issues, JUDGEMENT_LABEL, LABEL, is_by_member},
    id::PlanId,
    json::{items, string},
    publishing::{self, BRIEFLY, Publisher},
    store::Owner,
};

pub struct IssuePage {
    /// Numbers and titles.
    pub issues: Vec<(u64, String)>,
    pub next: Option<String>,
}

/// Whether a new revision goes to GitHub.
pub(super) enum Publishing {
    No,
    Asked,
    /// By Yellhorn's settings alone.
    Implied,
    /// They imply it, but for this reason the issue may be someone else's.
    Withheld(String),
}

impl Service {
    pub(super) fn find_plan(&self, reference: &str, cwd: Option<&Path>) -> Result<Plan> {
        let store = self.store()?;
        let id = match Reference::parse(reference)? {
            Reference::Local(id) => id,
            Reference::Number(number) => self.plan_numbered(number, cwd)?,
            Reference::Url(repo, number) => {
                match store.read(|db| db.plan_published_in(&repo, number))? {
                    Some(id) => id,
                    None => {
                        let dir = self.settings.planning_dir(cwd)?;
                        self.import(&self.issues_at(repo, &dir, BRIEFLY)?, number, &dir, true)?
                    }
                }
            }
        };
        store.read(|db| db.plan(id))
    }

    /// A bare number is an issue's if it can be, and otherwise a local id.
    fn plan_numbered(&self, number: u32, cwd: Option<&Path>) -> Result<PlanId> {
        let known = self.store()?.read(|db| db.plans_published_as(number))?;
        let dir = self.settings.planning_dir(cwd);
        if let Ok(dir) = &dir
            && let Some(here) = known.iter().find(|plan| plan.cwd == *dir)
        {
            return Ok(here.id);
        }
        if self.settings.publish {
            let dir = dir?;
            return self.import(&self.issues_of(&dir)?, number, &dir, true);
        }
        match &known[..] {
            [only] if cwd.is_none() => Ok(only.id),
            _ => Ok(PlanId(number)),
        }
    }

    /// Those of the repository that the settings would publish a plan of `dir` in.
    fn issues_of(&self, dir: &Path) -> Result<Issues> {
        Issues::of(dir, self.settings.implies_publishing(), Instant::now() + BRIEFLY)
    }

    /// For a new plan.
    pub(super) fn publishing(&self, asked: Option<bool>) -> Publishing {
        match asked {
            None if self.settings.implies_publishing() => Publishing::Implied,
            _ if asked.unwrap_or(self.settings.publish) => Publishing::Asked,
            _ => Publishing::No,
        }
    }

    /// What follows from a published plan is published too, unless the call says otherwise.
    pub(super) fn publishing_after(&self, plan: &Plan, asked: Option<bool>) -> Publishing {
        if asked.is_none() && plan.publication.wanted {
            return if plan.publication.is_asked_for {
                Publishing::Asked
            } else {
                Publishing::Implied
            };
        }
        match (self.publishing(asked), &plan.publication.issue) {
            (_, None) if asked.is_none() => Publishing::No,
            (Publishing::Implied, Some(issue)) => match self.issues_of(&plan.cwd) {
                Ok(own) if own.repo == issue.repo => Publishing::Implied,
                Ok(_) => Publishing::Withheld(format!("{} is not `origin`", issue.repo.name)),
                Err(error) => Publishing::Withheld(error.message),
            },
            (publishing, _) => publishing,
        }
    }

    /// gh would send an Enterprise token to any host that a URL names, so only known ones will do.
    pub(super) fn issues_at(&self, repo: Repo, dir: &Path, patience: Duration) -> Result<Issues> {
        let gh = Gh::new(dir, Instant::now() + patience);
        let named =
            repo.host == "github.com" || env::var("GH_HOST").is_ok_and(|host| host == repo.host);
        if !named && !gh.repository().is_ok_and(|ours| ours.host == repo.host) {
            let message = format!("{} is neither github.com nor this project's host", repo.host);
            return Err(Error::invalid(message, "Check the URL, or set GH_HOST for this server."));
        }
        Ok(Issues::new(gh, repo))
    }

    /// Makes a plan of an issue that we have not seen, such as one that Yellhorn wrote.
    fn import(
        &self,
        issues: &Issues,
        number: u32,
        dir: &Path,
        may_have_parent: bool,
    ) -> Result<PlanId> {
        let store = self.store()?;
        if let Some(id) = store.read(|db| db.plan_published_in(&issues.repo, number))? {
            return Ok(id);
        }
        let found = issues.get(number)?;
        let (title, markdown) = (string(&found["title"]), issues.text(&found)?);
        let is_judgement = may_have_parent
            && items(&found["labels"]).any(|label| label["name"] == JUDGEMENT_LABEL);
        let parent = match judged_issue(title) {
            Some(parent) if is_judgement => Some(self.import(issues, parent, dir, false)?),
            _ => None,
        };
        let imported = Publication {
            issue: Some(issues.identify(&found)?),
            seen: Some(publishing::digest(&markdown)),
            linked: true,
            ..Publication::default()
        };
        let draft = publishing::draft_of(markdown, None, is_by_member(&found));
        store.write(|db| {
            if let Some(id) = db.plan_published_in(&issues.repo, number)? {
                return Ok(id);
            }
            let id = db.insert_plan(dir, title, "", parent)?;
            db.insert_draft(&Owner::Plan(id), None, &draft)?;
            db.update_publication(id, |publication| *publication = imported).map(|()| id)
        })
    }

    /// Takes in any edit on GitHub. If that cannot be done, says why: our copy still serves.
    pub(super) fn pull_edits(&self, plan: &Plan) -> Result<Option<Error>> {
        if plan.publication.issue.is_none() && !plan.publication.wanted {
            return Ok(None);
        }
        let store = self.store()?;
        Ok(Publisher::take_turn(&store, BRIEFLY).and_then(|turn| turn.pull(plan.id)).err())
    }

    /// Publishes a plan now, or finishes an attempt that failed.
    pub fn publish_plan(&self, reference: &str, cwd: Option<&Path>) -> Result<Plan> {
        let (store, id) = (self.jobs_for_host()?.store, self.find_plan(reference, cwd)?.id);
        self.recover()?;
        store.write(|db| {
            db.update_publication(id, |publication| {
                // Finishing an attempt goes where that one would have gone.
                publication.is_asked_for |= !publication.wanted;
                publication.wanted = true;
            })
        })?;
        publishing::publish(&store, id, publishing::PATIENTLY)?;
        store.read(|db| db.plan(id))
    }

    /// The labelled issues of the server's project, if it publishes and GitHub can be reached.
    pub fn labelled_issues(&self, query: &str) -> Result<Option<IssuePage>> {
        if !query.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"=&%-_.".contains(&byte)) {
            return Err(bad_cursor());
        }
        if !self.settings.publish {
            return Ok(None);
        }
        if !query.is_empty() {
            // Past the first page, leaving issues out would pass for the end of the list.
            return self.page_of_issues(query).map(Some);
        }
        Ok(self.page_of_issues(&format!("labels={LABEL}&state=all&per_page=100")).ok())
    }

    fn page_of_issues(&self, query: &str) -> Result<IssuePage> {
        let issues = self.issues_of(&self.settings.planning_dir(None)?)?;
        let (page, next) = issues.page("issues", query)?;
        let issues = page.iter().filter(|issue| issue["pull_request"].is_null());
        let issues = issues
            .filter_map(|issue| Some((issue["number"].as_u64()?, string(&issue["title"]).into())));
        Ok(IssuePage { issues: issues.collect(), next })
    }
}

/// The number in a title such as "Judgement for #12: ...".
fn judged_issue(title: &str) -> Option<u32> {
    title.strip_prefix("Judgement for #")?.split(':').next()?.parse().ok()
}
