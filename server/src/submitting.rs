//! Submits, replaces, activates, deactivates and kills topologies.

use std::sync::Arc;
use std::time::{Duration, Instant};

use orientstream_components::Loaded;
use orientstream_runtime::{Ending, Fate, Resume, StateLocation, StateStore};
use orientstream_spec::manifest::{Secrets, is_name};
use serde_json::json;

use crate::api::{Definition, Kill, Phase, Refusal, StateEffect, Submit, Submitted, word};
use crate::files::remove_durably;
use crate::hosted::{Hosted, Planning};
use crate::server::{Home, MOST_TOPOLOGIES, Server};
use crate::submission::{self, Submission, Wish};
use crate::web::access::Caller;

/// One that is still waiting for a service by then goes on waiting, as `starting`.
const START_PATIENCE: Duration = Duration::from_secs(15);
const LONGEST_DIFF: Duration = Duration::from_secs(1);

impl Server {
    pub(crate) fn submit(&self, caller: &Caller, request: Submit) -> Result<Submitted, Refusal> {
        let (home, Submit { manifest, folder, set, tuning, replace, dry_run, drop_state, overwrite }) =
            (self.home()?, request);
        let folder = folder.filter(|it| it.is_absolute() && it.is_dir() && home.confinement.admits(it));
        let definition = Definition {
            manifest,
            folder: folder.unwrap_or_else(|| home.working_folder.clone()),
            set,
            tuning,
        };
        let planning = Planning { definition: &definition, confinement: &home.confinement, overwrite };
        let unplanned = |failure| Refusal::of(&failure, &Secrets::default());
        let name = planning.load(None).map_err(unplanned)??.plan.name;
        if !is_name(&name) {
            return Err(Refusal::new(422, "a topology's name cannot come from the environment"));
        }
        let (_turn, earlier) =
            ((!dry_run).then(|| self.take_turn(&name)).transpose()?, self.find(&name).ok());
        if earlier.is_some() && !replace && !dry_run {
            return Err(Refusal::conflict(format!(
                "`{name}` is there already; `--replace` upgrades it in place"
            )));
        }
        if earlier.is_none() && self.all().len() >= MOST_TOPOLOGIES {
            return Err(Refusal::conflict(format!("a server runs at most {MOST_TOPOLOGIES} topologies")));
        }
        let folder = home.folder_of(&name);
        let Loaded { plan, explanation, secrets, .. } = planning.load(Some(&folder)).map_err(unplanned)??;
        let refused = |failure| Refusal::of(&failure, &secrets);
        self.services.outputs.check(&plan, &definition.folder).map_err(refused)?;
        let stored = StateStore::find(&StateLocation::Folder(folder)).map_err(refused)?;
        let fates = stored.as_ref().map(|stored| stored.preview(&plan)).transpose().map_err(refused)?;
        let before = earlier.as_ref().and_then(|earlier| earlier.submission());
        // A `--tuning` that is forgotten would otherwise hand the topology to its sidecar unnoticed.
        let other_mode = earlier.as_ref().and_then(|it| it.summary().mode).filter(|mode| *mode != plan.mode);
        let retuned = other_mode.map(|it| format!("its tuning from `{}` to `{}`", word(it), word(plan.mode)));
        let retuning =
            |verb: &str| retuned.as_ref().map(|it| format!(". This {verb} {it}")).unwrap_or_default();
        let mut reply = Submitted {
            message: format!("`{name}` is valid, and nothing was changed{}", retuning("would change")),
            replaces: earlier.is_some(),
            folder: definition.folder.clone(),
            difference: before.as_ref().map(|it| difference(&it.definition, &definition)).unwrap_or_default(),
            state: fates.into_iter().flatten().map(effect).collect(),
            explanation: explanation.to_string(),
            name: name.clone(),
        };
        if dry_run {
            return Ok(reply);
        }
        let resume = Resume { drop_state: drop_state.clone(), ..Resume::default() };
        stored.map_or(Ok(()), |stored| stored.check(&plan, &resume)).map_err(refused)?;
        let dropping =
            drop_state.iter().map(|id| format!(", dropping the state of `{id}`")).collect::<String>();
        let overwriting = if overwrite { ", overwriting its files" } else { "" };
        let action =
            format!("{}{dropping}{overwriting}", if earlier.is_some() { "replace" } else { "submit" });
        let (held_until, approved) = before.map(|it| (it.held_until, it.approved)).unwrap_or_default();
        let configuration = earlier.as_ref().and_then(|it| it.sizing_for(&plan.describe()));
        let submission = Submission {
            definition,
            wish: Wish::Active,
            drop_state,
            overwrite,
            held_until,
            configuration,
            approved,
        };
        let done = self.services.changes.record(caller, &name, action, || match earlier {
            Some(earlier) => replace_with(home, &earlier, submission).map(|it| it + &retuning("changes")),
            None => self.add(home, &name, submission),
        })?;
        reply.message = done.message;
        Ok(reply)
    }

    fn add(&self, home: &Home, name: &str, submission: Submission) -> Result<String, Refusal> {
        submission.write(&home.folder_of(name)).map_err(Refusal::unavailable)?;
        let hosted = self.host(name);
        hosted.adopt(submission);
        launch(home, &hosted).inspect_err(|_| _ = self.unlist(home, &hosted))
    }

    fn unlist(&self, home: &Home, hosted: &Hosted) -> Result<(), Refusal> {
        let file = home.folder_of(&hosted.name).join(submission::FILE);
        remove_durably(&file)
            .map_err(|error| Refusal::unavailable(format!("cannot remove {}: {error}", file.display())))?;
        self.topologies.lock().remove(&hosted.name);
        self.services.outputs.release(&hosted.name);
        hosted.dismiss_alarms();
        Ok(())
    }

    pub(crate) fn activate(&self, hosted: &Arc<Hosted>) -> Result<String, Refusal> {
        let home = self.home()?;
        if hosted.has_runner() {
            return Ok(state_of(hosted));
        }
        if hosted.submission().is_none() {
            hosted.adopt(Submission::read(&home.folder_of(&hosted.name)).map_err(Refusal::conflict)?);
        }
        hosted.commit(|it| it.wish = Wish::Active)?;
        launch(home, hosted)
    }

    pub(crate) fn deactivate(&self, hosted: &Hosted, drain: bool) -> Result<String, Refusal> {
        self.home()?;
        let (name, phase) = (&hosted.name, hosted.phase());
        if drain && !matches!(phase, Phase::Running | Phase::Finished) {
            return Err(Refusal::conflict(format!(
                "`{name}` is {}, so it cannot be drained. Let it run first, or leave out `--drain`",
                word(phase)
            )));
        }
        hosted.commit(|it| it.wish = Wish::Inactive)?;
        stop(hosted, drain)?;
        hosted.dismiss_alarms();
        hosted.enter(Phase::Inactive, None);
        match hosted.cut_short_by().filter(|_| drain) {
            Some(why) => Err(Refusal::conflict(format!(
                "`{name}` is inactive and keeps its state, but it was not drained: {why}"
            ))),
            None => Ok(format!("`{name}` is inactive; `activate` resumes it")),
        }
    }

    pub(crate) fn kill(&self, name: &str, Kill { drain, purge }: Kill) -> Result<String, Refusal> {
        let home = self.home()?;
        let folder = home.folder_of(name);
        if let Some(why) = self.services.store.probe().err().filter(|_| purge) {
            return Err(Refusal::unavailable(format!(
                "its history cannot be purged, so nothing was changed: {why}"
            )));
        }
        match self.find(name) {
            Ok(hosted) => {
                self.deactivate(&hosted, drain)?;
                self.unlist(home, &hosted)?;
            }
            // It was killed before, and its state was kept.
            Err(_) if purge && is_name(name) && folder.is_dir() => {}
            Err(missing) => return Err(missing),
        }
        if !purge {
            return Ok(format!("`{name}` is gone. Its state is kept, and submitting it again resumes it"));
        }
        self.services.flush();
        self.services.store.purge(name).map_err(Refusal::unavailable)?;
        let cannot = |error| Refusal::unavailable(format!("cannot remove {}: {error}", folder.display()));
        std::fs::remove_dir_all(&folder).map_err(cannot)?;
        Ok(format!("`{name}` is gone, with its state and its history"))
    }
}

/// If the new manifest cannot start, the old one runs again.
fn replace_with(home: &Home, hosted: &Arc<Hosted>, submission: Submission) -> Result<String, Refusal> {
    let (before, folder) = (hosted.submission(), home.folder_of(&hosted.name));
    stop(hosted, false)?;
    let outcome = submission.write(&folder).map_err(Refusal::unavailable).and_then(|()| {
        hosted.adopt(submission);
        launch(home, hosted)
    });
    let (Err(refusal), Some(before)) = (&outcome, before) else { return outcome };
    let _ = before.write(&folder);
    let was_active = before.wish == Wish::Active;
    hosted.adopt(before);
    let fate = was_active.then(|| launch(home, hosted).unwrap_or_else(|refusal| refusal.error));
    let fate = fate.map(|fate| format!(", and {fate}")).unwrap_or_default();
    Err(Refusal::new(
        refusal.status,
        format!("{}\nThe earlier manifest is back in place{fate}", refusal.error),
    ))
}

fn launch(home: &Home, hosted: &Arc<Hosted>) -> Result<String, Refusal> {
    hosted.start(home.confinement.clone());
    match hosted.await_start(START_PATIENCE) {
        Some(why) => Err(Refusal::conflict(format!("`{}` could not start: {why}", hosted.name))),
        None => Ok(state_of(hosted)),
    }
}

fn state_of(hosted: &Hosted) -> String {
    match hosted.phase() {
        Phase::Running | Phase::Finished => format!("`{}` is {}", hosted.name, word(hosted.phase())),
        other => format!("`{}` is {}; `errors` says what it is waiting for", hosted.name, word(other)),
    }
}

fn stop(hosted: &Hosted, drain: bool) -> Result<(), Refusal> {
    hosted.begin_stop(if drain { Ending::InputEnded } else { Ending::Stopped });
    match hosted.await_stop(Instant::now()) {
        true => Ok(()),
        false => Err(Refusal::conflict(format!("`{}` is still stopping; try again shortly", hosted.name))),
    }
}

fn effect((component, fate): (String, Fate)) -> StateEffect {
    let (fate, why) = match fate {
        Fate::Kept => ("kept", None),
        Fate::Fresh => ("fresh", None),
        Fate::Dropped(why) => ("dropped", Some(why)),
    };
    StateEffect { component, fate: fate.to_owned(), why }
}

fn difference(before: &Definition, after: &Definition) -> String {
    let [before, after] = [before, after].map(|Definition { manifest, folder, set, tuning }| {
        let mut text =
            String::from_iter(manifest.trim_start_matches('\u{feff}').lines().flat_map(|line| [line, "\n"]));
        text.extend(set.iter().map(|(name, value)| format!("# --set {name}={}\n", json!(value))));
        text.extend(tuning.map(|mode| format!("# --tuning {}\n", word(mode))));
        text + &format!("# paths start at {}\n", folder.display())
    });
    similar::TextDiff::configure()
        .timeout(LONGEST_DIFF)
        .diff_lines(&before, &after)
        .unified_diff()
        .to_string()
}
