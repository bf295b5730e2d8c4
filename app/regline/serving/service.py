"""What the requests of one application share."""

import asyncio
import signal
import threading
from types import FrameType
from weakref import WeakKeyDictionary

from starlette.types import Scope

from regline.serving.admission import Admission
from regline.settings import Settings


class Service:
    """It needs no lifespan event, since an application that is mounted in another gets none."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.stopping = False
        self._admissions: WeakKeyDictionary[asyncio.AbstractEventLoop, Admission] = (
            WeakKeyDictionary()
        )
        self._hears_sigterm = False

    @staticmethod
    def of(scope: Scope) -> "Service":
        service: Service = scope["regline.service"]
        return service

    @property
    def admission(self) -> Admission:
        """That of the running loop: locks and pipes belong to one, and a test client makes many."""
        loop = asyncio.get_running_loop()
        if loop not in self._admissions:
            self._admissions[loop] = Admission(self.settings)
            self.listen_for_sigterm()
        return self._admissions[loop]

    def listen_for_sigterm(self) -> None:
        """ASGI tells nothing until every request is done, so this joins the server's handler."""
        servers = signal.getsignal(signal.SIGTERM)
        on_main_thread = threading.current_thread() is threading.main_thread()
        if self._hears_sigterm or not on_main_thread or not callable(servers):
            return

        def stop(number: int, frame: FrameType | None) -> None:
            self.stopping = True
            servers(number, frame)

        self._hears_sigterm = True
        signal.signal(signal.SIGTERM, stop)
