"""A game's loop on SDL2: for each line of input, it updates once and prints what is pressed."""

import ctypes
import sys

INIT_GAMECONTROLLER = 0x2000

sdl = ctypes.CDLL("libSDL2-2.0.so.0")
sdl.SDL_GameControllerOpen.restype = ctypes.c_void_p
sdl.SDL_GameControllerGetStringForButton.restype = ctypes.c_char_p
sdl.SDL_GameControllerGetStringForAxis.restype = ctypes.c_char_p
sdl.SDL_GameControllerGetButton.restype = ctypes.c_uint8
sdl.SDL_GameControllerGetAxis.restype = ctypes.c_int16
assert sdl.SDL_Init(INIT_GAMECONTROLLER) == 0
assert sdl.SDL_NumJoysticks() == 1
pad = ctypes.c_void_p(sdl.SDL_GameControllerOpen(0))

for _ in sys.stdin:
    sdl.SDL_GameControllerUpdate()
    buttons = [
        sdl.SDL_GameControllerGetStringForButton(i).decode()
        for i in range(15)
        if sdl.SDL_GameControllerGetButton(pad, i)
    ]
    axes = [
        f"{sdl.SDL_GameControllerGetStringForAxis(i).decode()}={value / 32767:.1f}"
        for i in range(6)
        if (value := sdl.SDL_GameControllerGetAxis(pad, i))
    ]
    print(*buttons, *axes, flush=True)
