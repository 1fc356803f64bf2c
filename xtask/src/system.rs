//! System packages. They are installed where that takes no password; elsewhere the error says how.

use crate::Result;
use crate::process::{capture, run, shell};

pub struct Requirement {
    name: &'static str,
    /// A shell command that succeeds when it is there.
    probe: &'static str,
    apt: &'static str,
    dnf: &'static str,
    brew: &'static str,
}

/// What the bundled librdkafka and SQLite need.
pub const BUILD_TOOLS: &[Requirement] = &[
    Requirement {
        name: "a C and C++ toolchain",
        probe: "command -v cc && command -v c++ && command -v make",
        apt: "build-essential",
        dnf: "gcc gcc-c++ make",
        brew: "gcc make",
    },
    Requirement {
        name: "pkg-config",
        probe: "command -v pkg-config",
        apt: "pkg-config",
        dnf: "pkgconf-pkg-config",
        brew: "pkgconf",
    },
    Requirement {
        name: "OpenSSL's headers",
        probe: r#"test -n "$OPENSSL_DIR" || pkg-config --exists openssl"#,
        apt: "libssl-dev",
        dnf: "openssl-devel",
        brew: "openssl",
    },
    Requirement {
        name: "zlib's headers",
        probe: "pkg-config --exists zlib",
        apt: "zlib1g-dev",
        dnf: "zlib-devel",
        brew: "zlib",
    },
];

pub const JAVA: Requirement = Requirement {
    name: "Java 17 or later",
    probe: r#"java -version 2>&1 | grep -Eq 'version "(1[7-9]|[2-9][0-9])'"#,
    apt: "default-jre-headless",
    dnf: "java-latest-openjdk-headless",
    brew: "--cask temurin",
};

pub const JAVAC: Requirement = Requirement {
    name: "Java's compiler",
    probe: "javac -version",
    apt: "default-jdk-headless",
    dnf: "java-latest-openjdk-devel",
    brew: "--cask temurin",
};

pub const MAVEN: Requirement =
    Requirement { name: "Maven", probe: "command -v mvn", apt: "maven", dnf: "maven", brew: "maven" };

pub const PIP: Requirement = Requirement {
    name: "Python's pip",
    probe: "python3 -m pip --version",
    apt: "python3-pip",
    dnf: "python3-pip",
    brew: "python",
};

/// Debian keeps the server's programs off the path.
pub const FIND_INITDB: &str =
    "ls /usr/lib/postgresql/*/bin/initdb 2>/dev/null | tail -1 | grep . || command -v initdb";

pub const POSTGRES: Requirement = Requirement {
    name: "PostgreSQL's server",
    probe: FIND_INITDB,
    apt: "postgresql",
    dnf: "postgresql-server",
    brew: "postgresql",
};

pub const NODE: Requirement = Requirement {
    name: "Node.js 20 or later, with npm",
    probe: r"command -v npm && node --version | grep -Eq '^v[2-9][0-9]\.'",
    apt: "nodejs npm",
    dnf: "nodejs npm",
    brew: "node",
};

pub const FIND_CHROMIUM: &str = "printenv CHROMIUM || command -v chromium || command -v chromium-browser";

pub const CHROMIUM: Requirement = Requirement {
    name: "Chromium",
    probe: FIND_CHROMIUM,
    apt: "chromium",
    dnf: "chromium",
    brew: "--cask chromium",
};

pub fn ensure(requirements: &[Requirement]) -> Result<()> {
    let missing = || requirements.iter().filter(|it| !succeeds(it.probe)).collect::<Vec<_>>();
    let wanted = missing();
    if wanted.is_empty() {
        return Ok(());
    }
    let names = list(&wanted, |it| it.name, ", ");
    let Some(script) = install_script(&wanted) else {
        return Err(format!("install {names} with your system's package manager, then try again").into());
    };
    if script.contains("sudo") && !succeeds("sudo -n true") {
        return Err(format!("this needs {names}. Run this, then try again:\n  {script}").into());
    }
    eprintln!("Installing {names}: {script}");
    run(shell(&script).env("DEBIAN_FRONTEND", "noninteractive"))?;
    match list(&missing(), |it| it.name, ", ") {
        names if names.is_empty() => Ok(()),
        names => {
            Err(format!("`{script}` did not provide {names}: install it and put it first on PATH").into())
        }
    }
}

fn install_script(wanted: &[&Requirement]) -> Option<String> {
    let sudo = if succeeds(r#"test "$(id -u)" = 0"#) { "" } else { "sudo " };
    if succeeds("command -v apt-get") {
        Some(format!("{sudo}apt-get update && {sudo}apt-get install -y {}", list(wanted, |it| it.apt, " ")))
    } else if succeeds("command -v dnf") {
        Some(format!("{sudo}dnf install -y {}", list(wanted, |it| it.dnf, " ")))
    } else if succeeds("command -v brew") {
        Some(format!("brew install {}", list(wanted, |it| it.brew, " && brew install ")))
    } else {
        None
    }
}

fn list(requirements: &[&Requirement], part: fn(&Requirement) -> &'static str, separator: &str) -> String {
    requirements.iter().map(|it| part(it)).collect::<Vec<_>>().join(separator)
}

fn succeeds(script: &str) -> bool {
    capture(&mut shell(script)).is_ok()
}
