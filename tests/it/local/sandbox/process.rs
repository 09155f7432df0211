//! `toolgate run` as its caller sees it.

use super::account::Account;
use crate::support::*;

#[tokio::test]
async fn the_terminal_signals_and_job_control_work_as_without_it() {
    const ROUNDS: usize = 500;
    let account = Account::new().await;
    let (script, program) = (account.text("scripts/terminal.py"), account.program.to_str().unwrap());
    let seen = async |before: &[&str]| {
        run(&mut account.outside(&[&["python3", &script, &ROUNDS.to_string()], before].concat()), "")
            .await
            .ok()
    };
    let suspended = "stopped by SIGTSTP\nSIGCONT 99\n";
    let rounds = format!("{suspended}SIGUSR2 99\n{suspended}").repeat(ROUNDS);
    let started = "blocked: set()\ntyped: hello\n";
    let usual = format!(
        "{started}SIGWINCH 99\nSIGINT 99\nSIGUSR1 99\nSIGINT 99\n{suspended}{rounds}ended with -15\n\
         {started}stopped by SIGTSTP\nended with -15\nlast words: []\n\
         {started}stopped by SIGTSTP\nended with -9\n"
    );
    // The last job tries to type a command for the shell.
    assert_eq!(seen(&[program, "run", "--"]).await, format!("{usual}ended with 1\n"));
    let kernel_allows_typing =
        std::fs::read_to_string("/proc/sys/dev/tty/legacy_tiocsti").map_or(true, |value| value.trim() == "1");
    assert_eq!(seen(&[]).await, format!("{usual}ended with {}\n", u8::from(!kernel_allows_typing)));
}

#[tokio::test]
async fn the_status_is_the_commands_and_nothing_starts_unconfined() {
    let account = Account::new().await;
    let script = ["sh", "-c", "cat; pwd; ls /proc/self/fd; echo e >&2; exit 7"];
    let output = run(&mut account.inside(&script), "in\n").await;
    assert_eq!(output.stdout, run(&mut account.outside(&script), "in\n").await.stdout);
    assert_eq!((output.code, &*output.stderr), (Some(7), "e\n"));
    assert_eq!(run(&mut account.inside(&["/no/such/agent"]), "").await.code, Some(127));

    let (program, touch) = (account.program.to_str().unwrap(), ["run", "--", "/bin/sh", "-c", ">started"]);
    let (work, no_namespaces) =
        (account.text("work"), ["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--disable-userns"]);
    let refusals: [(&[&str], &str); 4] = [
        (&["env", "PATH=/absent", program], "install the package bubblewrap"),
        (&[&no_namespaces[..], &[program]].concat(), "user namespaces"),
        (&[program, "--data-dir", &work], "a folder of their own"),
        (&["sh", "-c", r#"shift; exec "$0" run --expose . "$@""#, program], "not a service"),
    ];
    for (before, advice) in refusals {
        let refused = run(&mut account.outside(&[before, &touch].concat()), "").await;
        assert_has(refused.stderr, advice);
        assert!(refused.code == Some(125) && !account.has("work/started"));
    }
}
