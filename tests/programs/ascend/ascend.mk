$(call program,plugins/libascend_hal.so.double,ascend/hal_double.c,PROGRAM_CC,-shared -fPIC)
$(call program,plugins/libruntime.so.double,ascend/runtime_double.c,PROGRAM_CC,-shared -fPIC)
$(call program,plugins/libascendcl.so.double,ascend/acl_double.c,PROGRAM_CC,-shared -fPIC)
ASCEND_DOUBLES := libascendcl.so.double libruntime.so.double libascend_hal.so.double
$(call program,ascend-user,ascend/user.c,PROGRAM_CC,-L$$(@D)/plugins $(ASCEND_DOUBLES:%=-l:%) $$(PROGRAM_RUNPATH))
$(PROGRAMS)/ascend-user: $(ASCEND_DOUBLES:%=$(PROGRAMS)/plugins/%)
