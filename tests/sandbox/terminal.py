"""Plays a shell and a person at a terminal of its own, and prints what they see of one job. Its first argument is
the number of rounds of job control. The others are put before the job's command."""

import fcntl
import os
import select
import signal
import struct
import sys
import termios

JOB = """
import os, signal, sys
from signal import SIGINT, SIGWINCH, SIGUSR1, SIGUSR2, SIGCONT
print("blocked:", signal.pthread_sigmask(signal.SIG_BLOCK, [SIGINT, SIGWINCH, SIGUSR1, SIGUSR2, SIGCONT]), flush=True)
print("typed:", open("/dev/tty").readline().strip(), flush=True)
while True:
    received = signal.sigwait([SIGINT, SIGWINCH, SIGUSR1, SIGUSR2, SIGCONT])
    print(received.name, os.get_terminal_size(0).columns, flush=True)
    if received == SIGUSR2:
        os.kill(0, signal.SIGTSTP)
"""
TYPIST = "import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b'x')"

# The leader of a process group cannot start a session.
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
signal.alarm(90)
sys.stdout.reconfigure(line_buffering=True)
os.setsid()
keyboard, terminal = os.openpty()
fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)


def start(code):
    output, its_output = os.pipe()
    job = os.fork()
    if job == 0:
        os.setpgid(0, 0)
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        os.tcsetpgrp(terminal, os.getpid())
        for usual in (signal.SIGTTOU, signal.SIGTSTP, signal.SIGINT):
            signal.signal(usual, signal.SIG_DFL)
        os.dup2(terminal, 0)
        os.dup2(its_output, 1)
        command = [*sys.argv[2:], sys.executable, "-c", code]
        os.execv(command[0], command)
    os.close(its_output)
    return job, os.fdopen(output)


def hear():
    print(said.readline().strip())


def wait():
    status = os.waitpid(job, os.WUNTRACED)[1]
    if os.WIFSTOPPED(status):
        print("stopped by", signal.Signals(os.WSTOPSIG(status)).name)
    else:
        print("ended with", os.waitstatus_to_exitcode(status))


def start_job():
    global job, said
    job, said = start(JOB)
    hear()
    os.write(keyboard, b"hello\n")
    hear()


def suspend():
    os.write(keyboard, b"\x1a")
    wait()


def last_descendant(process):
    with open(f"/proc/{process}/task/{process}/children") as children:
        child = children.read().strip()
    return last_descendant(child) if child else int(process)


start_job()
fcntl.ioctl(keyboard, termios.TIOCSWINSZ, struct.pack("4H", 24, 99, 0, 0))
hear()
os.write(keyboard, b"\x03")
hear()
# A second SIGINT would come before the answer to this.
os.kill(job, signal.SIGUSR1)
hear()
os.kill(job, signal.SIGINT)
hear()

# A script signals the one process that it knows.
os.kill(job, signal.SIGTSTP)
wait()
os.kill(job, signal.SIGCONT)
hear()
# Each comes straight after the last, so that a signal which is passed on late undoes the next.
for _ in range(int(sys.argv[1])):
    suspend()
    os.killpg(job, signal.SIGCONT)
    hear()
    # A runtime reads Ctrl-Z as a key, and stops itself.
    os.kill(job, signal.SIGUSR2)
    hear()
    wait()
    os.killpg(job, signal.SIGCONT)
    hear()
os.kill(job, signal.SIGTERM)
wait()

# What came during a stop acts before the job does anything more.
start_job()
suspend()
os.kill(job, signal.SIGTERM)
os.kill(job, signal.SIGCONT)
wait()
print("last words:", said.read().split())

start_job()
suspend()
command = os.pidfd_open(last_descendant(job))
signal.pidfd_send_signal(command, signal.SIGKILL)
select.select([command], [], [])
os.killpg(job, signal.SIGCONT)
wait()

job, said = start(TYPIST)
wait()
