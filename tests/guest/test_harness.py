"""The guest itself: the other tests mean nothing if it hides a failure."""


def test_reports_output_and_the_first_failure(guest):
    result = guest.run("echo out; echo err >&2; (exit 7); echo unreached", status=7)
    assert (result.stdout, result.stderr) == ("out\n", "err\n")


def test_writes_through_only_to_the_temporary_folder(guest, tmp_path, build_dir):
    guest.run(f"echo shared >file; touch '{build_dir}/from-the-guest'", cwd=tmp_path)
    assert (tmp_path / "file").read_text() == "shared\n"
    assert not (build_dir / "from-the-guest").exists()


def test_systemd_runs_units(systemd_guest):
    systemd_guest.run("systemd-run --wait sh -c 'cat /proc/self/cgroup >/run/cgroup-of-unit'")
    assert systemd_guest.run("cat /run/cgroup-of-unit").stdout.startswith("0::/system.slice/run-")
