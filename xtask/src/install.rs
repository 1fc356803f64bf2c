//! Tries both ways of installing, and the library, outside the checkout. It takes what is committed.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::process::{capture, run};
use crate::{Result, cache, cargo, system};

const MEMBERS: [&str; 8] =
    ["spec", "runtime", "components", "cluster", "predictor", "sidecar", "server", "datasets"];
const CLICKS: &str = r#"{"user":"ada","at":"2026-01-01T08:00:00Z"}
{"user":"ada","at":"2026-01-01T08:10:00Z"}
{"user":"ada","at":"2026-01-01T09:00:00Z"}
"#;

pub struct Trial {
    /// It has the same name each time, so that what was built is used again.
    folder: PathBuf,
    is_debug: bool,
}

impl Trial {
    pub fn run(is_debug: bool) -> Result<()> {
        system::ensure(system::BUILD_TOOLS)?;
        let trial = Self { folder: cache::cache_folder()?.join("install"), is_debug };
        let _ = fs::remove_dir_all(&trial.folder);
        fs::create_dir_all(&trial.folder)?;
        run(Command::new("git")
            .args(["clone", "--quiet"])
            .arg(cargo::checkout())
            .arg(trial.folder.join("clone")))?;

        let url = format!("file://{}", trial.folder.join("clone").display());
        trial.install_and_use("from-git", &trial.folder, &["--git", &url, "orientstream"])?;
        let packages = trial.unpack_packages()?;
        trial.install_and_use("from-packages", &packages, &["--path", "orientstream"])?;
        trial.use_library(&packages)?;
        fs::remove_dir_all(&trial.folder)?;
        println!("Both ways of installing work, and so does the library.");
        Ok(())
    }

    fn cargo(&self, folder: &Path, arguments: &[&str]) -> Result<Command> {
        let mut cargo = cargo::command(arguments);
        let target = env::var_os("CARGO_TARGET_DIR")
            .map_or(Ok(cache::cache_folder()?.join("target")), std::path::absolute);
        cargo.current_dir(folder).env("CARGO_TARGET_DIR", target?);
        Ok(cargo)
    }

    fn install_and_use(&self, name: &str, from: &Path, source: &[&str]) -> Result<()> {
        let (root, empty) = (self.folder.join(name), self.folder.join(format!("{name}-empty")));
        let mut install = self.cargo(from, &["install", "--locked"])?;
        run(install.args(source).args(self.is_debug.then_some("--debug")).arg("--root").arg(&root))?;
        fs::create_dir(&empty)?;
        let expect = |line: &str, text: &str| {
            expect_output(
                Command::new(root.join("bin/orientstream")).current_dir(&empty).args(line.split(' ')),
                text,
            )
        };
        expect("demo --duration 5s --listen 0 --json", "fixed_for_peak")?;
        expect("init", "topology.yaml")?;
        expect("run topology.yaml --duration 3s --state-dir state", "severity")?;
        expect("recommendations --history --store state", "")
    }

    /// Each stands in for its copy on crates.io, so nothing of the clone is used.
    fn unpack_packages(&self) -> Result<PathBuf> {
        let (packed, packages) = (self.folder.join("packed"), self.folder.join("packages"));
        let mut package = self.cargo(
            &self.folder.join("clone"),
            &["package", "--workspace", "--exclude=xtask", "--no-verify"],
        )?;
        run(package.env("CARGO_TARGET_DIR", &packed))?;
        let mut patches = "[patch.crates-io]\n".to_owned();
        for name in
            MEMBERS.map(|member| format!("orientstream-{member}")).into_iter().chain(["orientstream".into()])
        {
            let archive = packed.join(format!("package/{name}-{}.crate", env!("CARGO_PKG_VERSION")));
            fs::create_dir_all(packages.join(&name))?;
            run(Command::new("tar")
                .arg("-xzf")
                .arg(archive)
                .arg("--strip-components=1")
                .current_dir(packages.join(&name)))?;
            if name != "orientstream" {
                patches += &format!("{name} = {{ path = \"{name}\" }}\n");
            }
        }
        fs::create_dir(packages.join(".cargo"))?;
        fs::write(packages.join(".cargo/config.toml"), patches)?;
        // This points the lock file at the patches, and keeps its other versions.
        capture(&mut self.cargo(&packages.join("orientstream"), &["fetch"])?)?;
        Ok(packages)
    }

    fn use_library(&self, packages: &Path) -> Result<()> {
        let example = packages.join("sessions");
        fs::rename(self.folder.join("clone/examples/sessions"), &example)?;
        let manifest = fs::read_to_string(example.join("Cargo.toml"))?;
        fs::write(example.join("Cargo.toml"), manifest.replace("\"../..\"", "\"../orientstream\""))?;
        fs::copy(packages.join("orientstream/Cargo.lock"), example.join("Cargo.lock"))?;
        fs::write(example.join("clicks.jsonl"), CLICKS)?;
        expect_output(&mut self.cargo(&example, &["test"])?, "1 passed")?;
        let line = ["run", "--", "run", "visits", "--set=input=clicks.jsonl", "--state-dir=state"];
        expect_output(
            &mut self.cargo(&example, &line)?,
            r#"{"user":"ada","clicks":2,"ended":"2026-01-01T08:10:00Z"}"#,
        )
    }
}

fn expect_output(command: &mut Command, text: &str) -> Result<()> {
    match capture(command)? {
        output if output.contains(text) && !output.is_empty() => Ok(()),
        output => Err(format!("{command:?} did not print `{text}`, but:\n{output}").into()),
    }
}
