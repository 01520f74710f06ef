"""The python tool. Its figures need the host's matplotlib and a CJK font."""

import base64
import json
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from command_tools import Chat
from harness import eventually

BUSY = "x = 1; open('busy', 'w')\nwhile True: __import__('time').sleep(0.01)"


def sizes(result):
    assert not result["is_error"], result["text"]
    return [struct.unpack(">II", base64.b64decode(image)[16:24]) for image in result["images"]]


def test_variables_persist(chat):
    assert chat.python("x = 20")["kernel_started"]
    result = chat.python("print('你', end=''); x * 2 + 2")
    assert (result["stdout"], result["value"], result["kernel_started"]) == ("你", "42", False)
    assert result["text"] == "你\n[value]\n42"
    assert chat.python("None")["text"] == "[no output]"


def test_code_runs_as_a_script_would(chat):
    chat.python("import pickle\nclass A: pass")
    chat.shell("echo 'y = 5' > mine.py")
    cases = {
        "type(pickle.loads(pickle.dumps(A())))": "<class '__main__.A'>",
        "import mine; mine.y": "5",
        "def f(a: int): pass\nf.__annotations__": "{'a': <class 'int'>}",
        "import asyncio\nz = await asyncio.sleep(0, 1)\nawait asyncio.sleep(0, z + 1)": "2",
        "asyncio.run(asyncio.sleep(0, 3))": "3",
        "import multiprocessing as m\ndef g(n): return -n\nm.Pool(1).map(g, [1])": "[-1]",
        "import os\nif os.fork(): os.wait()\n7": "7",
        f"len('{'é' * 300000}')": "300000",
        "if 1:\r\n    w = 1\r\nw\r\n": "1",
    }
    for code, value in cases.items():
        assert chat.python(code)["text"] == value


def test_all_output_is_captured_in_order(chat):
    result = chat.python(
        "import ctypes, os\nprint('a', end=''); os.system('printf b; printf e >&2')\n"
        "ctypes.CDLL(None).printf(b'c'); os.write(1, b'\\xfe\\0'); os.close(1)"
    )
    assert (result["stdout"], result["stderr"]) == ("abc\ufffd\0", "e")
    assert chat.python("1")["text"] == "1"


def test_a_traceback_has_only_the_users_frames(chat):
    chat.python("import json\ndef parse():\n    return json.loads('')")
    result = chat.python("try:\n    parse()\nexcept ValueError:\n    raise KeyError('k')")
    files = [line.strip() for line in result["traceback"].splitlines() if "File" in line]
    assert files == [
        'File "<cell 2>", line 2, in <module>',
        'File "<cell 1>", line 3, in parse',
        'File "<cell 2>", line 4, in <module>',
    ]
    assert "return json.loads('')" in result["text"]
    assert result["is_error"]


def test_errors_leave_the_variables(chat):
    chat.python("x = 1")
    cases = {
        "exit(3)": "SystemExit: 3",
        "input()": "EOFError",
        "x = (": "SyntaxError",
        "raise ValueError('\\ud800')": "ValueError: \\ud800",
        "def f(): f()\nf()": "RecursionError",
    }
    for code, words in cases.items():
        assert words in chat.python(code)["traceback"]
    assert chat.python("x")["text"] == "1"


@pytest.mark.parametrize(
    "code",
    [
        "while True: print('y' * 1000)",
        "import asyncio; await asyncio.sleep(600)",
        "import subprocess; subprocess.run(['sleep', '600'])",
    ],
)
def test_a_timeout_interrupts(chat, code):
    chat.python("import asyncio, subprocess; x = 1")
    result = chat.python(f"print('early')\n{code}", timeout=0.3)
    assert (result["timed_out"], result["kernel_died"]) == (True, False)
    assert result["stdout"].startswith("early\n")
    assert len(result["stdout"]) < 9 << 20
    assert chat.python("x")["text"] == "1"
    assert not chat.succeeds("pgrep -x sleep")


def test_a_hang_up_interrupts(chat):
    with chat.hanging_up("python", code=BUSY):
        eventually(lambda: chat.succeeds("test -e busy"))
    assert chat.python("x")["text"] == "1"


def test_the_process_tool_interrupts_and_stops(chat):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(chat.python, BUSY)
        eventually(lambda: chat.succeeds("test -e busy"))
        chat.process("interrupt", "python")
        assert "KeyboardInterrupt" in running.result()["traceback"]
    chat.process("interrupt", "python")
    assert chat.python("x")["text"] == "1"
    chat.process("stop", "python")
    assert "no earlier variables" in chat.python("x")["text"]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("os.kill(os.getpid(), 9)", "exit code 137"),
        ("signal.signal(2, signal.SIG_IGN); signal.pause()", "would not be interrupted"),
    ],
)
def test_a_dead_kernel_is_reported_and_replaced(chat, code, words):
    result = chat.python(f"import os, signal; print('last', end=''); {code}", timeout=0.5)
    assert (result["stdout"], result["kernel_died"], result["is_error"]) == ("last", True, True)
    assert words in result["text"]
    assert "variables are gone" in result["text"]
    assert chat.python("'os' in dir()")["value"] == "False"


def test_a_kernel_runs_out_of_memory(daemon):
    chat = Chat(daemon, options=json.dumps({"memory": "96MiB", "limits": "best-effort"}))
    result = chat.python("x = []\nwhile True: x.append(b'x' * 1000000)")
    assert result["oom_killed"]
    assert "out of memory" in result["text"]
    assert chat.python("1")["value"] == "1"


def test_concurrent_calls_do_not_mix(chat):
    code = "import time\nfor _ in 'ab': print({0}); time.sleep(0.005)\n{0}"
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda number: chat.python(code.format(number)), range(16)))
    assert [(r["stdout"], r["value"]) for r in results] == [
        (f"{number}\n{number}\n", str(number)) for number in range(16)
    ]
    assert sum(result["kernel_started"] for result in results) == 1


def test_a_sandbox_with_no_python_says_so(daemon):
    with daemon.sandbox(env={"PATH": "/workspace"}) as sandbox:
        chat = Chat(daemon, sandbox=sandbox.id)
        assert "has no Python" in chat.python("1")["error"]["message"]
        chat.shell("/bin/ln -s /usr/bin/python3 python")
        assert chat.python("1")["value"] == "1"


def test_python_on_the_host(new_hutch):
    config = {"computer_use": {"runtime": "local", "python": "/usr/bin/python3"}}
    hutch = new_hutch(config=config).start()
    chat = Chat(hutch)
    chat.python("import os, sys")
    workspace = hutch.home / "workspaces" / chat.id
    assert chat.python("sys.executable, os.getcwd()")["text"] == repr(
        ("/usr/bin/python3", str(workspace))
    )


def test_pictures(daemon):
    with daemon.sandbox(env={"PATH": "/usr/bin:/bin"}) as sandbox:
        chat = Chat(daemon, sandbox=sandbox.id)
        result = chat.python(
            "import matplotlib.pyplot as plt\nplt.style.use('default')\n"
            "plt.figure(figsize=(2, 2)); plt.plot([1, 2]); plt.title('销售额'); plt.show()\n"
            "figure, _ = plt.subplots(figsize=(8, 2))"
        )
        (narrow, _), (wide, _) = sizes(result)
        assert narrow < 300 < wide
        assert "missing from" not in result["stderr"]
        assert sizes(chat.python("1")) == []
        missing = chat.python("plt.rcParams['font.sans-serif'] = ['Nonesuch']; plt.plot([1])")
        assert missing["stderr"].count("Nonesuch") == 1
        assert len(sizes(chat.python("plt.plot([1]); plt.gcf()"))) == 1
        image = "from PIL import Image\nimage = Image.new('CMYK', (4000, 20))\nimage.show(); image"
        assert sizes(chat.python(image)) == [(2000, 10)] * 2
        own = "class A:\n  def _repr_png_(self): return Image.new('1', (3, 4))._repr_png_()\nA()"
        assert sizes(chat.python(own)) == [(3, 4)]
        many = chat.python("display(*[A()] * 17)")
        assert (len(many["images"]), "left out" in many["text"]) == (16, True)
        stray = chat.python("plt.plot([0, 1]); plt.text(20, 1, 'far outside the axes')")
        assert [width for width, _ in sizes(stray)] == [2000]
