"""A real terminal, in tmux, to type at and read."""
import contextlib
import tempfile

from support.programs import run, wait_until


class Terminal:
    def __init__(self, socket):
        self.tmux = ("tmux", "-u", "-f", "/dev/null", "-S", socket)

    def press(self, *keys):
        run(*self.tmux, "send-keys", *keys)

    def shows(self, *texts, without=None):
        def matching():
            screen = run(*self.tmux, "capture-pane", "-p").stdout
            return all(text in screen for text in texts) and not (without and without in screen) and screen
        return wait_until(matching, f"{texts} on the screen")


@contextlib.contextmanager
def open_terminal(shell_command, folder):
    with tempfile.TemporaryDirectory() as sockets:
        opened = Terminal(f"{sockets}/socket")
        run(*opened.tmux, "new-session", "-d", "-x", 100, "-y", 24, "-c", folder, shell_command)
        try:
            yield opened
        finally:
            run(*opened.tmux, "kill-server")
