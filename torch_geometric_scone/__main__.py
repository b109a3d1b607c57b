from .cli import _program

_program()
