//! Merges runs on a thread of its own, so that their number stays small and their size near that of the state.

use std::collections::{BTreeSet, HashMap};
use std::thread::JoinHandle;

use super::chain::Chain;
use super::objects::{Objects, Trouble};
use super::section::merge;
use super::segment::{File, Run, RunWriter, Scan};
use crate::{Failure, Stop};

/// With fewer runs, only a merge of them all is worth its cost.
const MANY_RUNS: usize = 8;

pub struct Compaction {
    inputs: Vec<Run>,
    thread: JoinHandle<Result<Option<Run>, Trouble>>,
    cancel: Stop,
}

/// Where the runs worth merging begin. A run joins once those after it are as large, so each byte is rewritten
/// only a logarithmic number of times.
fn first_to_merge(runs: &[Run]) -> Option<usize> {
    let sizes: Vec<u64> = runs.iter().map(Run::bytes).collect();
    let first = (0..sizes.len().saturating_sub(1)).find(|at| sizes[*at] <= sizes[at + 1..].iter().sum())?;
    (first == 0 || runs.len() >= MANY_RUNS).then_some(first)
}

impl Compaction {
    /// `None` if there is nothing worth doing.
    pub fn start(chain: &Chain, objects: &Objects, stem: String) -> Option<Self> {
        let first = first_to_merge(&chain.runs)?;
        let (inputs, cancel, objects) = (chain.runs[first..].to_vec(), Stop::default(), objects.clone());
        let (runs, cancelled) = (inputs.clone(), cancel.clone());
        let work = move || {
            let live: BTreeSet<_> = runs.iter().flat_map(|run| &run.live).collect();
            let mut writer = RunWriter::new(&objects, &stem);
            let mut scan = Scan::new(&objects, &runs, &[], HashMap::new());
            while let Some(sections) = scan.next_place()? {
                if cancelled.is_requested() {
                    return Ok(None);
                }
                if live.contains(&sections[0].place()) {
                    merge(&sections, first == 0)?.iter().try_for_each(|merged| writer.push(merged))?;
                }
            }
            Ok(Some(writer.finish()?))
        };
        let thread = std::thread::Builder::new().name("compact".to_owned()).spawn(work).ok()?;
        Some(Self { inputs, thread, cancel })
    }

    pub fn is_finished(&self) -> bool {
        self.thread.is_finished()
    }

    pub fn reads(&self) -> impl Iterator<Item = &File> {
        self.inputs.iter().flat_map(|run| &run.files)
    }

    pub fn cancel(&self) {
        self.cancel.request();
    }

    /// Waits for it, and puts its run in place of those that it merged. Returns the files that it wrote.
    pub fn finish(self, chain: &mut Chain) -> Result<Vec<File>, Trouble> {
        let panicked = |_| Err(Failure::new("a fault in the program, please report it").into());
        let Some(mut merged) = self.thread.join().unwrap_or_else(panicked)? else { return Ok(Vec::new()) };
        let files = merged.files.clone();
        // Runs whose every place has been replaced meanwhile are gone, and the rest still stand together.
        let is_input = |run: &Run| self.inputs.iter().any(|input| input.files == run.files);
        if let Some(first) = chain.runs.iter().position(is_input) {
            let inputs: Vec<Run> = chain.runs.extract_if(.., |run| is_input(run)).collect();
            merged.live.retain(|place| inputs.iter().any(|input| input.live.contains(place)));
            if !merged.live.is_empty() {
                chain.runs.insert(first, merged);
            }
        }
        Ok(files)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use bytes::Bytes;
    use xxhash_rust::xxh3::xxh3_64_with_seed;

    use super::super::section::Section;
    use super::super::segment::encode;
    use super::*;
    use crate::{Changes, StateLocation};

    type Model = BTreeMap<(usize, Vec<u8>), Vec<u8>>;

    fn random_changes(model: &mut Model, below: &mut impl FnMut(u64) -> u64) -> Vec<Section<Bytes>> {
        let mut changes = Changes::default();
        for _ in 0..below(4) {
            let (group, replaces) = (below(4) as usize, below(12) == 0);
            let mut entries = if replaces { changes.replace(group) } else { changes.update(group) };
            model.retain(|(other, _), _| !replaces || *other != group);
            for number in 0..[0, 3, 80][below(3) as usize] {
                let key = if replaces { number } else { below(300) }.to_string().into_bytes();
                if !replaces && below(4) == 0 {
                    entries.remove(&key);
                    model.remove(&(group, key));
                } else {
                    let value = vec![below(256) as u8; below(2000) as usize];
                    entries.put(&key, &value);
                    model.insert((group, key), value);
                }
            }
        }
        changes.into_sections(1).collect()
    }

    fn reloaded(chain: &Chain, objects: &Objects) -> (Chain, Model) {
        let mut tail = Vec::new();
        chain.tail.iter().for_each(|section| encode(section, &mut tail));
        let runs: Vec<_> = chain.runs.iter().map(|run| run.files.clone()).collect();
        let (chain, at_hand) = Chain::verify(objects, &runs, &tail.into(), 200_000).unwrap();
        let mut loaded = Model::new();
        let visit = |_, group, entries: &[crate::Entry]| {
            for (key, value) in entries {
                assert!(loaded.insert((group, key.to_vec()), value.to_vec()).is_none(), "a key came twice");
            }
            Ok(true)
        };
        chain.load(objects, at_hand, visit).unwrap();
        (chain, loaded)
    }

    #[test]
    fn whenever_it_is_compacted_a_chain_equals_a_map_and_stays_short() {
        let folder = tempfile::tempdir().unwrap();
        let objects = Objects::open(&StateLocation::Folder(folder.path().to_owned())).unwrap();
        let mut draws = 0;
        let mut below = |bound| {
            draws += 1;
            xxh3_64_with_seed(b"", draws) % bound
        };
        let (mut chain, mut model, mut running) = (Chain::default(), Model::new(), None::<Compaction>);
        let mut compactions = 0;
        for step in 0..300 {
            chain.add(random_changes(&mut model, &mut below)).unwrap();
            chain.spill(&objects, &format!("{step}")).unwrap();
            if let Some(compaction) = running.take_if(|_| below(2) == 0) {
                compaction.finish(&mut chain).unwrap();
                compactions += 1;
            }
            if step % 5 == 0 {
                let (again, loaded) = reloaded(&chain, &objects);
                assert!(loaded == model, "step {step}");
                chain = if running.is_none() { again } else { chain };
            }
            running = running.or_else(|| Compaction::start(&chain, &objects, format!("{step}-merged")));
            assert!(chain.runs.len() <= 2 * MANY_RUNS);
        }
        assert!(compactions > 10);
    }
}
