//! How quickly a server answers while it runs a hundred small topologies, each with a week of history.

use std::time::{Duration, Instant};

use serde_json::Value;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Connection, SqliteConnection};

use crate::Scale;
use crate::support::Scratch;
use crate::support::http::Service;
use crate::support::server::Served;
use crate::table::Figure;

const MOST_MS: f64 = 200.0;
const TRIES: usize = 21;
/// The one whose pages are opened.
const SHOWN: &str = "job-0";
const ROUTES: [&str; 6] =
    ["", "/series?seconds=900", "/series?seconds=604800", "/decisions", "/models", "/errors"];

pub fn run(scale: Scale) -> Vec<Figure> {
    let (scratch, service, count) =
        (Scratch::new(), Service::owners(Duration::from_millis(20)), scale.of(100));
    let server = scratch.serve(&[]);
    for number in 0..count {
        server.submit(&manifest(number, &service), "").succeeds();
    }
    // So that there is a real row of every kind to copy.
    server.await_status(SHOWN, "its learners report", |_| {
        server.get(&format!("/topologies/{SHOWN}/models"))["learning"].get(0).is_some()
    });
    std::thread::sleep(Duration::from_secs(20));
    server.stop();
    let samples = age_by_a_week(&scratch);

    let server = scratch.serve(&[]);
    server.await_status(SHOWN, "all are tuned", |_| {
        let listed = server.get("/topologies")["topologies"].take();
        listed
            .as_array()
            .unwrap()
            .iter()
            .all(|it| !it["sidecar"].is_null() && it["week"]["seconds"].as_f64() > Some(6e5))
    });
    // Past the first thinning of old samples, which every topology does after a minute.
    let until = Instant::now() + Duration::from_secs(scale.of(70));
    let slowest =
        std::iter::from_fn(|| (Instant::now() < until).then(|| ask_every_route(&server))).fold(0.0, f64::max);
    let stored = scratch.path("state/sidecar.db").metadata().unwrap().len() as f64 / f64::from(1 << 20);
    let listed = server.get("/topologies")["topologies"].take();
    let total = |figure: &str| {
        listed.as_array().unwrap().iter().map(|it| it["now"][figure].as_f64().unwrap()).sum::<f64>()
    };
    let mut figures = vec![
        Figure::new("stored samples", samples as f64, "rows"),
        Figure::new("the store", stored, "MiB"),
        Figure::new("the server's CPU", total("cores"), "cores"),
        Figure::new("the server's memory", total("memory_bytes") / f64::from(1 << 20), "MiB"),
        Figure::new("`list`, from start to exit", median_ms(|| _ = server.says("list")), "ms")
            .at_most(MOST_MS),
        Figure::new("the slowest answer to a page's request", slowest, "ms").at_most(MOST_MS),
    ];
    let mut browser = xtask::node::browser_script("page-times.js").unwrap();
    let printed =
        xtask::process::capture(browser.env("CONSOLE_URL", &server.url).env("TOPOLOGY", SHOWN)).unwrap();
    let pages: serde_json::Map<String, Value> = serde_json::from_str(&printed).unwrap();
    figures.extend(
        pages.iter().map(|(page, ms)| {
            Figure::new(format!("page: {page}"), ms.as_f64().unwrap(), "ms").at_most(MOST_MS)
        }),
    );
    figures
}

fn manifest(number: u64, service: &Service) -> String {
    let bolt = match number {
        0 => format!(
            "{{type: http_lookup, from: ids, url: '{}/owners/{{id}}', fields: {{owner: string}}}}",
            service.url()
        ),
        _ => "{type: aggregate, from: ids, group_by: [id], compute: {seen: count(*)}}".to_owned(),
    };
    format!(
        "version: 1\nname: job-{number}\nspouts: {{ids: {{type: generator, dataset: ids, keys: 100, rate: 100/s}}}}\n\
         bolts: {{work: {bolt}}}\nsinks: {{out: {{type: count, from: work}}}}"
    )
}

/// Returns the longest that one took, in ms.
fn ask_every_route(server: &Served) -> f64 {
    std::thread::sleep(Duration::from_millis(250));
    let paths =
        ROUTES.map(|rest| format!("/topologies/{SHOWN}{rest}")).into_iter().chain(["/topologies".to_owned()]);
    paths
        .map(|path| ms(|| assert_eq!(server.read(&format!("/api/v1{path}")).status, 200)))
        .fold(0.0, f64::max)
}

fn ms(action: impl FnOnce()) -> f64 {
    let began = Instant::now();
    action();
    1e3 * began.elapsed().as_secs_f64()
}

fn median_ms(action: impl Fn()) -> f64 {
    let mut times = [(); TRIES].map(|()| ms(&action));
    times.sort_by(f64::total_cmp);
    times[TRIES / 2]
}

/// Returns how many samples there are then.
fn age_by_a_week(scratch: &Scratch) -> i64 {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let options = SqliteConnectOptions::new().filename(scratch.path("state/sidecar.db"));
        let mut database = SqliteConnection::connect_with(&options).await.unwrap();
        sqlx::raw_sql(include_str!("week.sql")).execute(&mut database).await.unwrap();
        let samples =
            sqlx::query_scalar("SELECT count(*) FROM samples").fetch_one(&mut database).await.unwrap();
        database.close().await.unwrap();
        samples
    })
}
