"""The kernel's tests on other builds: under each sanitizer, and with each of the paper's misprints put back.

These compile for minutes, so they run only with `pytest -m builds`.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

pytestmark = [pytest.mark.builds, pytest.mark.skipif(sys.platform != "linux", reason="written for GCC on Linux")]

ROOT = Path(__file__).parents[2]
SOURCES = sorted(path.relative_to(ROOT / "csrc") for path in (ROOT / "csrc").rglob("*.cpp"))
FLAGS = ["-std=c++20", "-fPIC", "-fvisibility=hidden", "-ffp-contract=off", "-pthread"]
WARNINGS = ["-Wall", "-Wextra", "-Werror", "-Wno-psabi"]

# What is misprinted: the file to change, the right text, the misprint, the files to recompile, the tests to fail.
MISPRINTS = {
    "alpha_1 twice in eq. 5": (
        "collapsed.cpp", "priors_.alpha_off + (records_", "priors_.alpha_on + (records_", "collapsed.cpp",
        ["exact_posterior and collapsed", "joint_distribution and collapsed"],
    ),
    "alpha_1 twice, in the blocked sampler": (
        "activations.cpp", "priors_.alpha_off", "priors_.alpha_on", "activations.cpp",
        ["exact_posterior and blocked", "joint_distribution and blocked"],
    ),
    "a phenotype's count for the patient's total": (
        "evidence.hpp", "length_) - log_rising_;", "count) - log_rising(total_, count);", "collapsed.cpp given_phi.cpp",
        ["exact_posterior and collapsed", "new_patient"],
    ),
    "the shape for the scale in eq. 10": (
        "model.hpp", "return shape - b / scale", "return shape - b / shape", "strengths.cpp",
        ["collapsed_density", "augmented_density"],
    ),
    "log B inside digamma": (
        "strengths.cpp", "risings_[p].slope(b)", "risings_[p].slope(log_b[i])", "strengths.cpp",
        ["collapsed_density"],
    ),
}  # fmt: skip


def compile_sources(sources, folder, flags, compiler="g++"):
    import pybind11

    includes = [f"-I{folder}", "-isystem", pybind11.get_include(), "-isystem", sysconfig.get_path("include")]
    for source in sources:
        command = [compiler, *FLAGS, *WARNINGS, *flags, *includes, "-c", folder / source]
        subprocess.run([*command, "-o", (folder / source).with_suffix(".o")], check=True)
    objects = [(folder / source).with_suffix(".o") for source in SOURCES]
    subprocess.run([compiler, "-shared", *FLAGS, *flags, *objects, "-o", folder / "_kernel.so"], check=True)


def build(folder, flags, compiler="g++"):
    shutil.copytree(ROOT / "csrc", folder, dirs_exist_ok=True)
    compile_sources(SOURCES, folder, flags, compiler)
    return folder


def run_tests(folder, selection, launcher=(), **variables):
    environment = os.environ | variables | {"PHENOMIX_TEST_KERNEL": str(folder / "_kernel.so")}
    command = [sys.executable, "-m", "pytest", "-qsx", "-n0", "-p", "no:cacheprovider", "tests/kernel", "-k", selection]
    return subprocess.run([*launcher, *command], cwd=ROOT, env=environment, capture_output=True, text=True)


def runtime(*names):
    """Python is not instrumented, so a sanitizer has to be loaded before it, and the C++ library with it."""
    return " ".join(subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip() for name in names)


def test_address_and_undefined_behaviour(tmp_path):
    build(tmp_path, ["-O1", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"])
    preloaded = runtime("libasan.so", "libstdc++.so")
    result = run_tests(tmp_path, "not geweke", LD_PRELOAD=preloaded, ASAN_OPTIONS="detect_leaks=0")
    assert result.returncode == 0, result.stdout + result.stderr


def test_threads(tmp_path):
    build(tmp_path, ["-O1", "-fsanitize=thread"])
    # The sanitizer needs its own addresses, which randomisation may give away.
    launcher = ["setarch", "-R", "env", f"LD_PRELOAD={runtime('libtsan.so')}"]
    result = run_tests(tmp_path, "safety or warm_up or latent_class", launcher, OPENBLAS_NUM_THREADS="1")
    assert result.returncode == 0, result.stdout + result.stderr


def test_clang(tmp_path):
    if not shutil.which("clang++"):
        pytest.skip("clang++ is not installed")
    result = run_tests(build(tmp_path, ["-O2"], "clang++"), "not geweke")
    assert result.returncode == 0, result.stdout + result.stderr


def test_each_misprint_is_caught(tmp_path):
    sound = build(tmp_path / "sound", ["-O0"])
    assert run_tests(sound, "density or new_patient").returncode == 0
    for misprint, (file, right, wrong, sources, selections) in MISPRINTS.items():
        folder = shutil.copytree(sound, tmp_path / misprint)
        text = (folder / file).read_text()
        assert text.count(right) == 1, misprint
        (folder / file).write_text(text.replace(right, wrong))
        compile_sources(sources.split(), folder, ["-O0"])
        for selection in selections:
            result = run_tests(folder, selection)
            assert result.returncode == pytest.ExitCode.TESTS_FAILED, (misprint, selection)
            assert "AssertionError" in result.stdout, (misprint, selection)
