//! Recent replies by their URL. When it is full, those that were used longest ago go.

use std::time::{Duration, Instant};

use hashlink::LruCache;
use orientstream_spec::manifest::{Period, Size};
use orientstream_spec::settings;
use parking_lot::Mutex;

use super::service::Reply;

/// The table's node, and what the allocator adds to the URL and the reply.
const BYTES_PER_ENTRY: usize = 160;

settings! {
    /// A cache of replies.
    pub struct CacheKeys {
        /// How long a reply is reused.
        ttl: Period,
        /// The most memory that it takes.
        size: Size = "16MiB",
    }
}

pub struct Cache {
    ttl: Duration,
    most_bytes: usize,
    entries: Mutex<Entries>,
}

struct Entries {
    /// Each with when it was given.
    replies: LruCache<String, (Reply, Instant)>,
    bytes: usize,
}

fn weight(url: &str, reply: &Reply) -> usize {
    BYTES_PER_ENTRY + url.len() + if let Reply::Found(body) = reply { body.len() } else { 0 }
}

impl Cache {
    pub fn new(keys: CacheKeys) -> Self {
        let entries = Mutex::new(Entries { replies: LruCache::new_unbounded(), bytes: 0 });
        Self { ttl: keys.ttl.0, most_bytes: keys.size.0.try_into().unwrap_or(usize::MAX), entries }
    }

    pub fn get(&self, url: &str, now: Instant) -> Option<Reply> {
        let mut entries = self.entries.lock();
        let (reply, given) = entries.replies.get(url)?;
        (now.saturating_duration_since(*given) < self.ttl).then(|| reply.clone())
    }

    pub fn put(&self, url: String, reply: Reply, now: Instant) {
        let (Entries { replies, bytes }, added) = (&mut *self.entries.lock(), weight(&url, &reply));
        if added > self.most_bytes {
            return;
        }
        *bytes -= replies.remove(&url).map_or(0, |(stale, _)| weight(&url, &stale));
        while *bytes + added > self.most_bytes
            && let Some((url, (oldest, _))) = replies.remove_lru()
        {
            *bytes -= weight(&url, &oldest);
        }
        *bytes += added;
        replies.insert(url, (reply, now));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_goes_when_it_is_old_or_the_least_used_of_too_many() {
        let size = Size(2 * (BYTES_PER_ENTRY as u64 + 1));
        let (cache, start) =
            (Cache::new(CacheKeys { ttl: Period(Duration::from_secs(10)), size }), Instant::now());
        let has = |url: &str, seconds| cache.get(url, start + Duration::from_secs(seconds)).is_some();
        ["a", "b", "b"].into_iter().for_each(|url| cache.put(url.to_owned(), Reply::Absent, start));
        assert!(has("a", 0));
        cache.put("c".to_owned(), Reply::Absent, start);
        cache.put("d".to_owned(), Reply::Found([0; 1000].into()), start);
        assert_eq!(["a", "b", "c", "d"].map(|url| has(url, 9)), [true, false, true, false]);
        assert!(!has("a", 10));
    }
}
