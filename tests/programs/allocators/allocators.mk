$(call program,entry_points,allocators/entry_points.c,PROGRAM_CC)
