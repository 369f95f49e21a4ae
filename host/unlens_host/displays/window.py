"""The full-screen window, run as a program by `monitor`.

A command on standard input is a line of JSON: "flip", or a list of boxes with their pixels after.
"""

import json
import os
import queue
import signal
import sys
import threading

os.environ["PYGAME_HIDE_SUPPORT_PROMPT"] = "1"
os.environ.setdefault("SDL_VIDEO_MINIMIZE_ON_FOCUS_LOSS", "0")
os.environ.setdefault("SDL_WINDOWS_DPI_AWARENESS", "permonitorv2")

import pygame

Tiles = list[tuple[pygame.Surface, tuple[int, int]]]


def _say(**answer: object) -> None:
    print(json.dumps(answer), flush=True)


def _open(number: int) -> pygame.Surface:
    pygame.display.init()
    if pygame.display.get_driver() in ("offscreen", "dummy"):
        raise pygame.error("this session has no screen. Run unlens on the desktop, or set DISPLAY")
    if pygame.display.get_driver() == "x11":  # through OpenGL, each flip would send every pixel
        os.environ.setdefault("SDL_FRAMEBUFFER_ACCELERATION", "0")
    sizes = pygame.display.get_desktop_sizes()
    if number >= len(sizes):
        present = ", ".join(f"{n} ({width}×{height})" for n, (width, height) in enumerate(sizes))
        raise pygame.error(f"there is no such monitor. Set the plan's monitor.number to: {present}")
    window = pygame.display.set_mode(sizes[number], pygame.FULLSCREEN, display=number)
    pygame.display.set_caption("unlens")
    pygame.display.set_allow_screensaver(False)
    pygame.mouse.set_visible(False)
    return window


def _listen(commands: queue.SimpleQueue[Tiles | str]) -> None:
    with open(sys.stdin.fileno(), "rb", closefd=False) as pipe:
        try:
            for line in pipe:
                command = json.loads(line)
                if command != "flip":
                    command = [
                        (pygame.image.frombuffer(pipe.read(3 * w * h), (w, h), "RGB"), (x, y))
                        for x, y, w, h in command
                    ]
                commands.put(command)
        except ValueError:
            pass  # the run was killed in the middle of a command
    commands.put("end")


def _serve(window: pygame.Surface) -> None:
    commands: queue.SimpleQueue[Tiles | str] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[commands], daemon=True).start()
    upcoming: Tiles = []
    lit: list[pygame.Rect] = [window.get_rect()]
    _say(shape=window.get_size()[::-1])
    while True:
        for event in pygame.event.get():
            if event.type == pygame.QUIT or getattr(event, "key", None) == pygame.K_ESCAPE:
                raise pygame.error("its window was closed")
            if event.type == pygame.WINDOWEXPOSED:
                pygame.display.flip()
        try:
            command = commands.get(timeout=0.05)
        except queue.Empty:
            continue
        if isinstance(command, list):
            upcoming = [(tile.convert(window), place) for tile, place in command]
        elif command == "flip":
            for box in lit:
                window.fill("black", box)
            before, lit = lit, [window.blit(tile, place) for tile, place in upcoming]
            pygame.display.update(lit + [box for box in before if box not in lit])
            _say(shown=True)
        else:
            return


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the run, which still needs us
    try:
        _serve(_open(int(sys.argv[1])))
    except pygame.error as error:
        _say(error=f"Monitor {sys.argv[1]} cannot show the pictures: {error}.")
    except BrokenPipeError:
        pass
    pygame.quit()
    os._exit(0)  # without waiting for the thread that reads commands
