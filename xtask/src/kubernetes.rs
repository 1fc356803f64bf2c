//! A Kubernetes control plane of a test's own: etcd, the API server, the scheduler and the controllers that make a
//! StatefulSet's pods. It has no node, so no pod runs unless the test stands in for one.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::process::capture;
use crate::servers::{Servers, free_ports};
use crate::{Result, conda};

const ADMIN_TOKEN: &str = "admin-token-of-the-tests";

pub fn fetch() -> Result<PathBuf> {
    let packages = ["kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "kubernetes-helm=4.2.0", "etcd"];
    conda::programs("kubernetes-1.34.3", &packages)
}

pub struct ControlPlane {
    programs: PathBuf,
    port: u16,
    servers: Servers,
}

impl ControlPlane {
    pub fn start() -> Result<Self> {
        let [port, clients, peers] = free_ports()?;
        let mut this =
            Self { programs: fetch()?, port, servers: Servers::new(&format!("kubernetes-{port}"))? };
        let (folder, [clients, peers]) =
            (this.servers.folder.clone(), [clients, peers].map(|it| format!("http://127.0.0.1:{it}")));
        fs::write(folder.join("tokens.csv"), format!("{ADMIN_TOKEN},admin,admin,system:masters\n"))?;
        capture(
            Command::new("openssl").args(["genrsa", "-out", "accounts.key", "2048"]).current_dir(&folder),
        )?;
        this.start_part(
            "etcd",
            &format!(
                "--data-dir=etcd --listen-client-urls={clients} --advertise-client-urls={clients} \
                 --listen-peer-urls={peers} --initial-advertise-peer-urls={peers} --initial-cluster=default={peers}"
            ),
        )?;
        this.start_part(
            "kube-apiserver",
            &format!(
                "--etcd-servers={clients} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port} \
                 --endpoint-reconciler-type=none --cert-dir=certificates --token-auth-file=tokens.csv \
                 --authorization-mode=RBAC --service-account-key-file=accounts.key --service-account-issuer=tests \
                 --service-account-signing-key-file=accounts.key --service-cluster-ip-range=10.0.0.0/24"
            ),
        )?;
        this.kubeconfig("admin", ADMIN_TOKEN, "default")?;
        let kubectl = this.programs.join("kubectl");
        this.servers.await_success(|| capture(tool(&kubectl, &folder).args(["get", "--raw=/readyz"])))?;
        let unexposed = "--kubeconfig=admin --secure-port=0 --leader-elect=false";
        this.start_part("kube-scheduler", unexposed)?;
        this.start_part(
            "kube-controller-manager",
            &format!("{unexposed} --controllers=statefulset-controller"),
        )?;
        Ok(this)
    }

    fn start_part(&mut self, program: &str, arguments: &str) -> Result<()> {
        self.servers.start(self.programs.join(program), arguments)
    }

    /// `kubectl` or `helm`, as the administrator.
    pub fn tool(&self, name: &str) -> Command {
        tool(&self.programs.join(name), &self.servers.folder)
    }

    /// Writes one that reaches this server alone, and returns its path.
    pub fn kubeconfig(&self, name: &str, token: &str, namespace: &str) -> Result<PathBuf> {
        let (path, port) = (self.servers.folder.join(name), self.port);
        let cluster = format!(
            "{{server: 'https://127.0.0.1:{port}', certificate-authority: certificates/apiserver.crt}}"
        );
        fs::write(&path, kubeconfig(&cluster, token, namespace))?;
        Ok(path)
    }
}

pub fn kubeconfig(cluster: &str, token: &str, namespace: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Config\ncurrent-context: tests\nclusters: [{{name: tests, cluster: {cluster}}}]\n\
         users: [{{name: tests, user: {{token: '{token}'}}}}]\n\
         contexts: [{{name: tests, context: {{cluster: tests, user: tests, namespace: {namespace}}}}}]\n"
    )
}

fn tool(program: &std::path::Path, folder: &std::path::Path) -> Command {
    let mut command = Command::new(program);
    command.env("KUBECONFIG", folder.join("admin")).env("HOME", folder).env("NO_PROXY", "127.0.0.1");
    command
}
