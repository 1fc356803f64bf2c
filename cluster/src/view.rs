//! The topology as the sidecar sees it. A shuffle is two ordinary operators there, `send` and `receive`, whose costs
//! it learns like any others. The reader between them counts messages and not records, so it is folded into the second.

use orientstream_spec::{
    Configuration, Description, ExecutorSample, OperatorDescription, OperatorSample, Role, Sample,
};

#[derive(Clone)]
pub struct View {
    pub description: Description,
    /// For each of a shard's operators, its index in `description`.
    indexes: Vec<usize>,
    /// The shard's operators that fetch.
    fetches: Vec<usize>,
}

impl View {
    pub fn of(mut shard: Description) -> Self {
        let (mut indexes, mut fetches, mut operators) = (Vec::new(), Vec::new(), Vec::new());
        for (index, mut operator) in std::mem::take(&mut shard.operators).into_iter().enumerate() {
            indexes.push(operators.len());
            if operator.role == Role::Reader && !operator.inputs.is_empty() {
                fetches.push(index);
                continue;
            }
            for input in &mut operator.inputs {
                *input = indexes[*input - usize::from(fetches.contains(input))];
            }
            if operator.kind == OperatorDescription::SEND {
                (operator.role, operator.waits) = (Role::Bolt, false);
            }
            operators.push(operator);
        }
        shard.limits.workers = shard.limits.workers.min(shard.partitions.unwrap_or(1));
        Self { description: Description { operators, ..shard }, indexes, fetches }
    }

    /// Of nothing at all.
    pub fn empty_sample(&self, configuration: &Configuration) -> Sample {
        let operator = |it: &OperatorDescription| OperatorSample {
            arrived: vec![0; it.inputs.len()],
            ..Default::default()
        };
        let readers = self.description.operators.iter().enumerate().filter(|(_, it)| it.role == Role::Reader);
        let source = |(operator, _)| orientstream_spec::SourceSample {
            operator,
            low_load: true,
            ..Default::default()
        };
        Sample {
            at_seconds: 0.0,
            period_seconds: 1.0,
            configuration: configuration.clone(),
            redeployed: false,
            latency: Default::default(),
            cores: 0.0,
            memory_bytes: 0,
            network_rate: 0.0,
            checkpoints: Default::default(),
            jobs: None,
            optional: Vec::new(),
            only_optional: false,
            workers: Vec::new(),
            worker_trouble: None,
            sources: readers.map(source).collect(),
            operators: self.description.operators.iter().map(operator).collect(),
        }
    }

    pub fn translate(&self, mut shard: Sample) -> Sample {
        shard.sources.retain(|source| !self.fetches.contains(&source.operator));
        shard.sources.iter_mut().for_each(|source| source.operator = self.indexes[source.operator]);
        for &fetch in self.fetches.iter().rev() {
            let fetched = shard.operators.remove(fetch).total();
            let [send, receive] =
                shard.operators.get_disjoint_mut([fetch - 1, fetch]).expect("they lie around it");
            let (sent, received) = (send.total(), receive.total());
            send.executors = vec![ExecutorSample { records_out: sent.records_in, ..sent }];
            // Over all shards, what arrives is what was sent. Within a second it differs by what Kafka holds.
            receive.arrived = vec![sent.records_in];
            receive.executors = vec![ExecutorSample {
                busy_seconds: received.busy_seconds + fetched.busy_seconds,
                cpu_seconds: received.cpu_seconds + fetched.cpu_seconds,
                records_in: received.records_out,
                ..received
            }];
        }
        shard
    }
}
