// What the console reads of the server's replies. `/api/v1/openapi.json` describes them in full.

declare namespace Api {
  type Mode = "auto" | "scale_up" | "recommend" | "off";
  type Phase = "starting" | "running" | "restarting" | "stopping" | "inactive" | "finished" | "failed";
  type Figure = "cores" | "memory_bytes" | "latency_seconds" | "throughput";

  interface About {
    version: string;
    who: string;
    role: "viewer" | "operator";
    takes_submissions: boolean;
  }
  interface Done {
    message: string;
  }
  interface Problem {
    line: number;
    column: number;
    message: string;
    fix: string;
  }
  interface Notice {
    at: number;
    kind: string;
    message: string;
  }
  interface Topologies {
    topologies: Summary[];
    store_outage: string | null;
  }

  interface Point {
    at: number;
    seconds: number;
    rate: number;
    latency_p99_ms: number;
    seconds_outside_slo: number;
    cores: number;
    memory_bytes: number;
    lag: number;
    block_interval_ms: number;
    optional_coverage: number | null;
    threads: number;
    executors: number;
    used_cost: number;
    reserved_cost: number;
  }

  interface Summary {
    name: string;
    state: Phase;
    since: number;
    failure: string | null;
    slo: { latency_seconds: number; throughput: number | null } | null;
    mode: Mode | null;
    cost_basis: "used" | "reserved" | null;
    now: Point | null;
    week: Point | null;
    saving: number | null;
    recent_rates: number[];
    alarms: { alarm: string; message: string; since: number }[];
    recommendation: { id: number; changes: string; reason: string } | null;
    held_seconds: number | null;
    sidecar: string | null;
  }

  interface Status extends Summary {
    configuration: Configuration | null;
    workers: { name: string; partitions: number[]; rate: number; cores: number; memory_bytes: number }[];
    partitions: number | null;
    operators: Operator[];
    bottleneck: string | null;
    streams: string[];
    totals: Record<
      "records_in" | "records_out" | "dead_letters" | "late_records" | "checkpoints" | "redeploys" | "restarts",
      number
    >;
    store_outage: string | null;
  }

  interface Operator {
    id: string;
    kind: string;
    role: "reader" | "bolt" | "sink";
    inputs: number[];
    bounds: { min: number; max: number };
    executors: number;
    rate_in: number;
    rate_out: number;
    busy: number;
    blocked: number;
    cores: number;
    queued_records: number;
    state_bytes: number;
  }

  interface Series {
    step_seconds: number;
    points: Point[];
    redeploys: Notice[];
  }
  interface DeadLetter {
    component: string;
    place: string | null;
    reason: string;
    record: string;
  }
  interface Errors {
    notices: Notice[];
    dead_letters: DeadLetter[];
  }
  interface Tapped {
    records: string[];
  }

  interface Configuration {
    workers: number;
    threads: number;
    parallelism: Record<string, number>;
    queue_bytes: number;
  }
  interface Interval {
    low: number;
    expected: number;
    high: number;
  }
  interface Prediction extends Record<Figure | "cost", Interval> {
    load: { rate: number; bulk: boolean };
    is_rough: boolean;
  }
  interface Candidate {
    configuration: Configuration;
    prediction: Prediction;
    rejection: string | null;
  }

  interface Measurement {
    rate: number;
    cores: number;
    memory_bytes: number;
    latency_seconds: number;
    draining: boolean;
    verdict: "as_predicted" | "missed" | "hurt" | null;
  }

  interface Decision {
    id: number;
    recorded_at: number;
    status: "applied" | "pending" | "approved" | "rejected" | "expired" | "rolled_back" | "undo";
    from: Configuration;
    to: Configuration;
    reason: string;
    predicted: Prediction;
    candidates: Candidate[];
    measured: Measurement | null;
  }

  interface Decisions {
    decisions: Decision[];
  }

  interface WhatIf {
    latency_seconds: number;
    message: string;
    current: Candidate;
    chosen: Candidate;
    chosen_keeps_slo: boolean;
    candidates: Candidate[];
  }

  interface Standing {
    learner: string;
    weight: number;
    error: number;
  }
  interface Surprise {
    is_outlier: boolean;
    measured: number;
    expected: number;
  }
  interface Learning {
    figure: Figure;
    learners: Standing[];
    surprises: Surprise[];
  }
  interface Model {
    version: number;
    recorded_at: number;
    promotion: number | null;
    method: string;
    trials: number;
  }
  interface Models {
    versions: Model[];
    learning: { at: number; figures: Learning[] }[];
  }

  interface Definition {
    manifest: string;
    folder: string;
    set: Record<string, string>;
    tuning: Mode | null;
  }

  interface Submitted {
    name: string;
    message: string;
    replaces: boolean;
    folder: string;
    difference: string;
    state: { component: string; fate: "kept" | "fresh" | "dropped"; why: string | null }[];
    explanation: string;
  }

  interface Change {
    id: number;
    at: number;
    who: string;
    from: string | null;
    topology: string;
    action: string;
    outcome: string | null;
  }
  interface Changes {
    changes: Change[];
  }
}
