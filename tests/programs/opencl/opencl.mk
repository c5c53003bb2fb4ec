$(call program,opencl-user,opencl/user.c,PROGRAM_CC,-lOpenCL)
