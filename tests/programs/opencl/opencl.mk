$(call x86_program,opencl-user,opencl/user.c,PROGRAM_CC,-lOpenCL)
