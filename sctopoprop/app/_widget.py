"""The notebook widget. Its requests and replies use the kernel's connection, so it works on a remote Jupyter."""

import threading
from pathlib import Path
from typing import Any

import traitlets
from anywidget import AnyWidget

from sctopoprop.app._controller import Controller

STATIC_DIRECTORY = Path(__file__).with_name("static")


def _read_asset(path: Path) -> str:
    return path.read_text(encoding="utf-8")


class LabelingWidget(AnyWidget):
    _esm = _read_asset(STATIC_DIRECTORY / "widget.js")
    _css = _read_asset(STATIC_DIRECTORY / "app.css")
    # anywidget loads one module, which links the others.
    sources = traitlets.Dict({path.name: _read_asset(path) for path in STATIC_DIRECTORY.glob("*.js")}).tag(sync=True)
    height = traitlets.Int().tag(sync=True)

    def __init__(self, controller: Controller, height: int) -> None:
        self._controller = controller
        super().__init__(height=height)
        self.on_msg(self._start_request)

    def close(self) -> None:
        self._controller.close()
        super().close()

    def _start_request(self, _: AnyWidget, message: dict[str, Any], __: list[bytes]) -> None:
        """Answer on a thread, so that the kernel is free for other requests and for the user's cells."""

        def send_reply() -> None:
            self.send({"id": message["id"]}, [self._controller.answer_request(message["request"])])

        threading.Thread(target=send_reply, daemon=True).start()
