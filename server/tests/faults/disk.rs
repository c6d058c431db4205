use std::process::Stdio;

use sqlx::{AssertSqlSafe, Executor};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

use crate::rig::{Cluster, Plan, Rig};

/// A file system of 8 MiB, mounted in a namespace of its own: that takes no privilege, and it goes
/// away with its shell.
struct SmallDisk {
    shell: Child,
    path: String,
}

impl SmallDisk {
    async fn beside(cluster: &Cluster) -> Self {
        let shell = Command::from(cluster.primary.command("/usr/bin/unshare"))
            .args(["--user", "--map-root-user", "--mount", "sh", "-e"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let mut disk = Self { path: format!("/proc/{}/cwd/tablespace", shell.id().unwrap()), shell };
        disk.run("mkdir disk; mount -t tmpfs -o size=8m tmpfs disk; cd disk; mkdir tablespace").await;
        disk
    }

    async fn run(&mut self, commands: &str) {
        self.shell.stdin.as_mut().unwrap().write_all(format!("{commands}; echo done\n").as_bytes()).await.unwrap();
        let said = BufReader::new(self.shell.stdout.as_mut().unwrap()).lines().next_line().await.unwrap();
        assert_eq!(said.as_deref(), Some("done"), "{commands}");
    }
}

#[tokio::test]
#[ignore = "needs Linux, with unshare and user namespaces"]
async fn messages_wait_out_a_full_business_tablespace() {
    let mut rig = Rig::prepare(Plan::default(), Cluster::start().await).await;
    let mut disk = SmallDisk::beside(&rig.cluster).await;
    let mut database = rig.cluster.connect().await;
    database.execute(AssertSqlSafe(format!("create tablespace business location '{}'", disk.path))).await.unwrap();
    database.execute("alter table app.effects set tablespace business").await.unwrap();
    rig.begin().await;

    disk.run("! head -c 9M /dev/zero >ballast 2>/dev/null").await;
    rig.until("select count(*) >= 50 from postroom.attempt where error like '%No space left on device%'").await;
    disk.run("rm ballast").await;

    rig.until_work_goes_on().await;
    rig.finish().await.assert_sound();
}
