from onnxsim import main

main()
