//! A real Slurm cluster of one node, on loopback, without an accounting daemon.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::project::{Project, is_installed, wait_until};
use crate::s3::free_port;

pub struct Cluster {
    folder: TempDir,
    /// `munged`, `slurmctld` and `slurmd`.
    daemons: Vec<Child>,
}

impl Cluster {
    /// With 4 cores, a GPU that is only a name, and the partitions `short` and `long`. None, and says
    /// so, if Slurm is not installed.
    pub fn new(needed_by: &str) -> Option<Self> {
        ["munged", "slurmctld", "slurmd", "sbatch"]
            .iter()
            .all(|program| is_installed(program, needed_by))
            .then_some(())?;
        let folder = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o755)).tempdir().unwrap();
        let mut cluster = Self { folder, daemons: vec![] };
        let user = cluster.call("id -un");
        let (user, home, ports) =
            (user.trim(), cluster.folder.path().display().to_string(), [free_port(), free_port()]);
        let settings = format!(
            "ClusterName=test\nSlurmctldHost=localhost(127.0.0.1)\nSlurmctldPort={}\nSlurmdPort={}\nSlurmUser={user}\nSlurmdUser={user}\n\
             CommunicationParameters=NoCtldInAddrAny,NoInAddrAny\nAuthInfo=socket={home}/munge.socket,cred_expire=5\n\
             StateSaveLocation={home}/state\nSlurmdSpoolDir={home}/spool\nSlurmctldPidFile={home}/controller.pid\nSlurmdPidFile={home}/node.pid\n\
             ProctrackType=proctrack/linuxproc\nTaskPlugin=task/none\nMailProg=/bin/true\nSelectType=select/cons_tres\nSelectTypeParameters=CR_CPU_Memory\n\
             DefMemPerCPU=100\nSchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1\nSlurmdParameters=config_overrides\n\
             MessageTimeout=2\nKillWait=5\nReturnToService=2\nGresTypes=gpu\nNodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000 Gres=gpu:1\n\
             PartitionName=short Nodes=ALL Default=YES\nPartitionName=long Nodes=ALL\n",
            ports[0], ports[1]
        );
        fs::write(format!("{home}/slurm.conf"), settings).unwrap();
        fs::write(format!("{home}/gres.conf"), "Name=gpu File=/dev/null\n").unwrap();
        fs::write(format!("{home}/munge.key"), [7; 128]).unwrap();
        fs::set_permissions(format!("{home}/munge.key"), fs::Permissions::from_mode(0o600)).unwrap();
        let files = format!("--key-file={home}/munge.key --pid-file={home}/munge.pid --seed-file={home}/munge.seed");
        cluster
            .daemons
            .push(cluster.daemon(&format!("munged --foreground --force --socket={home}/munge.socket {files}")));
        wait_until("munge listens", || fs::exists(format!("{home}/munge.socket")).unwrap());
        cluster.daemons.extend(["slurmctld -D", "slurmd -D -N localhost"].map(|line| cluster.daemon(line)));
        wait_until("the node is idle", || cluster.call("sinfo -h -o %t").starts_with("idle\n"));
        Some(cluster)
    }

    pub fn serve(&self, mut project: Project) -> Project {
        let settings = self.folder.path().join("slurm.conf").display().to_string();
        project.environment.extend([("SLURM_CONF".into(), settings), ("PIPELINE_EXECUTOR".into(), "slurm".into())]);
        project
    }

    /// The stdout of a command whose words are split at spaces.
    pub fn call(&self, line: &str) -> String {
        String::from_utf8(self.command(line).output().unwrap().stdout).unwrap()
    }

    /// The ids of the array elements in these states.
    pub fn jobs(&self, states: &str) -> Vec<String> {
        self.call(&format!("squeue -h -r -t {states} -o %i")).lines().map(str::to_owned).collect()
    }

    /// Without its controller while `meanwhile` runs.
    pub fn pause(&mut self, meanwhile: impl FnOnce()) {
        self.call("scontrol shutdown slurmctld");
        self.daemons[1].wait().unwrap();
        meanwhile();
        self.daemons[1] = self.daemon("slurmctld -D");
    }

    fn daemon(&self, line: &str) -> Child {
        let log = fs::File::options().append(true).create(true).open(self.folder.path().join("log")).unwrap();
        self.command(line).stdout(Stdio::null()).stderr(log).spawn().unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let mut words = line.split(' ');
        let mut command = Command::new(words.next().unwrap());
        command.args(words).env("SLURM_CONF", self.folder.path().join("slurm.conf"));
        command
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
            log.lines().skip(log.lines().count().saturating_sub(15)).for_each(|line| eprintln!("{line}"));
        }
        if self.daemons.len() > 1 && !self.jobs("PD,R,CG").is_empty() {
            self.call("scancel --me --signal=KILL --full");
            std::thread::sleep(std::time::Duration::from_secs(1));
        }
        for daemon in self.daemons.iter_mut().rev() {
            let _ = daemon.kill().and_then(|()| daemon.wait());
        }
    }
}
