$(call program,vector-add,access/vector_add.c,PROGRAM_CC,-lOpenCL)
$(call program,access-instructions,access/instructions.c,PROGRAM_CC)
$(call program,access-habits,access/habits.c,PROGRAM_CC,-fexceptions)
