from onnxtrim import _run_and_exit

_run_and_exit()
