//! What child processes use. It is added to this process's own CPU and memory in every sample.
//!
//! The figures come from Linux's `/proc`, and read as zero elsewhere. sysinfo would scan every process on the
//! machine to find a child's descendants, and leaves out the time of those that have ended.

use std::collections::BTreeMap;
use std::fs;

use parking_lot::Mutex;

static CHILDREN: Mutex<Children> = Mutex::new(Children {
    running: BTreeMap::new(),
    meters: 0,
    ended_cpu_seconds: 0.0,
    peak_memory_bytes: 0,
});

struct Children {
    /// Each meter's process and its last reading.
    running: BTreeMap<u64, (u32, Usage)>,
    meters: u64,
    ended_cpu_seconds: f64,
    peak_memory_bytes: u64,
}

#[derive(Clone, Copy, Default)]
struct Usage {
    cpu_seconds: f64,
    memory_bytes: u64,
}

/// Of all the children that this process has had.
pub struct Totals {
    pub cpu_seconds: f64,
    pub memory_bytes: u64,
    pub peak_memory_bytes: u64,
}

/// Makes a child process and its descendants count, until it is dropped.
pub struct ChildMeter {
    number: u64,
    pid: u32,
}

impl ChildMeter {
    pub fn new(pid: u32) -> Self {
        let mut children = CHILDREN.lock();
        let number = children.meters;
        children.meters += 1;
        children.running.insert(number, (pid, Usage::default()));
        Self { number, pid }
    }

    /// The CPU seconds so far. Call it once more before the child is reaped, or its last work goes uncounted.
    pub fn read(&self) -> f64 {
        refresh(self.number, self.pid)
    }
}

impl Drop for ChildMeter {
    fn drop(&mut self) {
        let mut children = CHILDREN.lock();
        let last = children.running.remove(&self.number);
        children.ended_cpu_seconds += last.map_or(0.0, |(_, usage)| usage.cpu_seconds);
    }
}

impl Children {
    fn memory_bytes(&self) -> u64 {
        self.running.values().map(|(_, usage)| usage.memory_bytes).sum()
    }
}

pub fn totals() -> Totals {
    let running: Vec<_> = CHILDREN.lock().running.iter().map(|(number, (pid, _))| (*number, *pid)).collect();
    running.into_iter().for_each(|(number, pid)| _ = refresh(number, pid));
    let children = CHILDREN.lock();
    let running_cpu_seconds: f64 = children.running.values().map(|(_, usage)| usage.cpu_seconds).sum();
    Totals {
        cpu_seconds: children.ended_cpu_seconds + running_cpu_seconds,
        memory_bytes: children.memory_bytes(),
        peak_memory_bytes: children.peak_memory_bytes,
    }
}

fn refresh(number: u64, pid: u32) -> f64 {
    let now = family_usage(pid);
    let mut children = CHILDREN.lock();
    let Some((_, usage)) = children.running.get_mut(&number) else { return 0.0 };
    // A descendant that is orphaned takes its time out of the sum.
    let cpu_seconds = usage.cpu_seconds.max(now.cpu_seconds);
    *usage = Usage { cpu_seconds, ..now };
    children.peak_memory_bytes = children.peak_memory_bytes.max(children.memory_bytes());
    cpu_seconds
}

fn family_usage(pid: u32) -> Usage {
    let (mut sum, mut unread) = (Usage::default(), vec![pid]);
    while let Some(pid) = unread.pop() {
        let Some(usage) = fs::read(format!("/proc/{pid}/stat")).ok().and_then(|stat| parse(&stat)) else {
            continue;
        };
        sum.cpu_seconds += usage.cpu_seconds;
        sum.memory_bytes += usage.memory_bytes;
        for thread in fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten() {
            let listed = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
            unread.extend(listed.split_whitespace().filter_map(|child| child.parse::<u32>().ok()));
        }
    }
    sum
}

/// The time includes that of the children which the process has reaped.
fn parse(stat: &[u8]) -> Option<Usage> {
    // The second field is the program's name in brackets, which may hold anything.
    let after_name = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
    let fields: Vec<&str> = after_name.split_whitespace().collect();
    let numbered = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
    let ticks = (14..=17).map(numbered).sum::<Option<u64>>()?;
    // SAFETY: `sysconf` takes no pointer.
    let (ticks_a_second, page_bytes) =
        unsafe { (libc::sysconf(libc::_SC_CLK_TCK), libc::sysconf(libc::_SC_PAGESIZE)) };
    let memory_bytes = numbered(24)? * page_bytes as u64;
    Some(Usage { cpu_seconds: ticks as f64 / ticks_a_second as f64, memory_bytes })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_with_brackets_and_spaces_does_not_shift_the_figures() {
        let usage = |name: &str, ticks: &str| {
            parse(format!("7 ({name}) S 1 7 7 0 -1 0 5 5 0 0 {ticks} 20 0 1 0 99 4096 3 0").as_bytes())
                .unwrap()
        };
        let (plain, odd) = (usage("python3", "10 0 0 0"), usage("a) 1 (b", "1 2 3 4"));
        assert!(plain.cpu_seconds > 0.0 && plain.memory_bytes >= 3 * 4096);
        assert_eq!((odd.cpu_seconds, odd.memory_bytes), (plain.cpu_seconds, plain.memory_bytes));
    }
}
