//! Figures of the process and the machine.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use orientstream_spec::Machine;
use rustix::time::{ClockId, clock_gettime};
use sysinfo::{MemoryRefreshKind, Networks, Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// Reading the interfaces' counters costs more than all the rest of a sample.
const NETWORK_PERIOD: Duration = Duration::from_secs(5);

/// It differs from all others, but is no secret.
pub fn random_id() -> String {
    format!("{:016x}", RandomState::new().hash_one(std::time::SystemTime::now()))
}

/// The cores and memory that this process may use.
pub fn machine() -> Machine {
    let mut gauge = ProcessGauge::of_memory();
    gauge.memory_bytes();
    let limits = gauge.system.into_iter().flat_map(|mut system| {
        system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
        let cgroups = [system.process(gauge.pid).and_then(|it| it.cgroup_limits()), system.cgroup_limits()];
        cgroups.into_iter().flatten().map(|cgroup| cgroup.total_memory).chain([system.total_memory()])
    });
    Machine {
        // This follows the cgroup's quota and the affinity mask, which sysinfo's count does not.
        cores: std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32),
        memory_bytes: limits.filter(|bytes| *bytes > 0).min().unwrap_or(1 << 30),
    }
}

fn seconds(clock: ClockId) -> f64 {
    let time = clock_gettime(clock);
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

/// From the clock, because sysinfo counts in steps of 10 ms, which is all that a quiet second uses.
pub fn process_cpu_seconds() -> f64 {
    seconds(ClockId::ProcessCPUTime)
}

pub fn thread_cpu_seconds() -> f64 {
    seconds(ClockId::ThreadCPUTime)
}

/// The most memory that the process has had, where the system keeps track of it.
pub fn peak_memory_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}

/// Lets the process's other threads go first. Only Linux has a priority for each thread.
pub fn lower_thread_priority() {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{getpid, getpriority_process, setpriority_process};
        // It cannot be raised again, and at the very lowest other programs would starve the thread for good.
        const STEPS_DOWN: i32 = 10;
        let _ = getpriority_process(Some(getpid()))
            .and_then(|usual| setpriority_process(None, usual + STEPS_DOWN));
    }
}

pub struct ProcessGauge {
    /// `None` where the system gives no figures, which then read as zero.
    system: Option<System>,
    pid: Pid,
    /// The counters, when they were read, and the rate until then.
    network: Option<(Networks, Instant, f64)>,
}

impl ProcessGauge {
    pub fn new() -> Self {
        let network =
            Networks::new_with_refreshed_list().ok().map(|networks| (networks, Instant::now(), 0.0));
        Self { network, ..Self::of_memory() }
    }

    pub fn of_memory() -> Self {
        Self { system: System::new().ok(), pid: Pid::from_u32(std::process::id()), network: None }
    }

    pub fn memory_bytes(&mut self) -> u64 {
        let Some(system) = &mut self.system else { return 0 };
        let memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[self.pid]), false, memory);
        system.process(self.pid).map_or(0, |process| process.memory())
    }

    pub fn network_rate(&mut self, now: Instant) -> f64 {
        let Some((networks, read_at, rate)) = &mut self.network else { return 0.0 };
        if now - *read_at >= NETWORK_PERIOD {
            networks.refresh(true);
            let bytes: u64 =
                networks.values().map(|network| network.received() + network.transmitted()).sum();
            (*rate, *read_at) = (bytes as f64 / (now - *read_at).as_secs_f64(), now);
        }
        *rate
    }
}

/// What the process and its children use, for one that runs several engines.
pub struct ProcessMeter {
    gauge: ProcessGauge,
    last: (Instant, f64),
}

impl Default for ProcessMeter {
    fn default() -> Self {
        let cpu_seconds = process_cpu_seconds() + crate::children::totals().cpu_seconds;
        Self { gauge: ProcessGauge::new(), last: (Instant::now(), cpu_seconds) }
    }
}

impl ProcessMeter {
    /// The cores since the last call, the memory, and the machine's network rate.
    pub fn read(&mut self) -> (f64, u64, f64) {
        let (now, children) = (Instant::now(), crate::children::totals());
        let cpu_seconds = process_cpu_seconds() + children.cpu_seconds;
        let (then, before) = std::mem::replace(&mut self.last, (now, cpu_seconds));
        let cores = (cpu_seconds - before) / (now - then).as_secs_f64().max(1e-3);
        (cores, self.gauge.memory_bytes() + children.memory_bytes, self.gauge.network_rate(now))
    }
}
