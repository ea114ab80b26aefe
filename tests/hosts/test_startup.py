"""The short cuts at start-up change nothing but the time."""

import os
import shutil
import subprocess
import sys

import herma
from herma.config.loading import load_config
from herma.hosts.installing import hook_command
from tests.hosts.talking import Session, understood


def python(program, *options):
    done = subprocess.run([sys.executable, *options, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_what_is_postponed_loads_at_its_first_use():
    program = """
import sys; from herma.startup import prepare; prepare()
import msgspec, uuid
print({"msgspec.inspect", "platform", "typing_extensions"} & set(sys.modules))
print(msgspec.json.schema(int)["type"], type(msgspec.inspect.type_info(int)).__name__, msgspec.toml.decode("a=1")["a"])
import platform, typing_extensions
print(platform.python_implementation())
"""
    assert python(program) == ["set()", "integer", "IntType", "1", "CPython"]


def test_an_edited_module_is_compiled_again(tmp_path):
    (package := tmp_path / "herma").mkdir()
    (package / "__init__.py").touch()
    shutil.copy(os.path.join(os.path.dirname(herma.__file__), "startup.py"), package)
    program = (
        f"import sys; sys.path.insert(0, {str(tmp_path)!r}); import herma.startup as s; s.prepare(); import herma.a"
    )
    for number, modified in (("1", 1000), ("2", 2000), ("33", 2000)):
        (package / "a.py").write_text(f"print({number})")
        os.utime(package / "a.py", (modified, modified))
        assert python(program, "-I") == python(program, "-I") == [number]
    assert list(package.glob("__pycache__/a.*.pyc"))


def test_the_installed_command_guards_its_environment_and_is_no_way_in(workspace):
    command = hook_command("claude", load_config(workspace), None)

    def reason(text):
        payload = Session("claude", workspace).payload(None, {"command": text})
        return understood("claude", subprocess.run(command, input=payload, capture_output=True).stdout.decode()).reason

    assert "guard.files" in reason(f"touch {sys.prefix}/pyvenv.cfg")
    assert "guard.unhook" in reason(" ".join(command))
    assert reason("touch a") == ""
    assert subprocess.run([*command[:3], "config", "show"], capture_output=True).returncode == 1
