# Each double is linked with those beneath it.
ASCEND_LIBRARY := -shared -fPIC -L$(PROGRAMS)/plugins -Wl,-rpath,'$$ORIGIN'
ASCEND_DOUBLES := libascendcl.so.double libruntime.so.double libascend_hal.so.double
ASCEND_HEADERS := $(addprefix $(PROGRAM_SOURCE)/ascend/,ascend.h svm.h)

$(call program,plugins/libmmpa.so.double,ascend/mmpa_double.c,PROGRAM_CC,-shared -fPIC)
$(call program,plugins/libascend_hal.so.double,ascend/hal_double.c ascend/svm_v2_double.c ascend/svm_v3_double.c drivers/kernel_double.c,PROGRAM_CC,-shared -fPIC -Xlinker -Bsymbolic)
$(PROGRAMS)/plugins/libascend_hal.so.double: $(ASCEND_HEADERS)
$(call program,plugins/libruntime.so.double,ascend/runtime_double.c,PROGRAM_CC,$$(ASCEND_LIBRARY) -l:libascend_hal.so.double -l:libmmpa.so.double)
$(PROGRAMS)/plugins/libruntime.so.double: $(addprefix $(PROGRAMS)/plugins/,libascend_hal.so.double libmmpa.so.double)
$(call program,plugins/libascendcl.so.double,ascend/acl_double.c,PROGRAM_CC,$$(ASCEND_LIBRARY) -l:libruntime.so.double -l:libascend_hal.so.double)
$(PROGRAMS)/plugins/libascendcl.so.double: $(PROGRAMS)/plugins/libruntime.so.double

# As the real one, it is stripped, and its table of imports is read-only.
ASCEND_HARDENED := -s -Wl,-z,relro,-z,now
$(call program,plugins/libtorch_npu.so.double,ascend/torch_npu_double.c,PROGRAM_CC,$$(ASCEND_LIBRARY) $$(ASCEND_HARDENED) -l:libascendcl.so.double -ldl)
$(PROGRAMS)/plugins/libtorch_npu.so.double: $(PROGRAMS)/plugins/libascendcl.so.double $(PROGRAM_SOURCE)/marks/mstx_loader.h

$(call program,ascend-user,ascend/user.c,PROGRAM_CC,-L$$(@D)/plugins $(ASCEND_DOUBLES:%=-l:%) $$(PROGRAM_RUNPATH))
$(PROGRAMS)/ascend-user: $(ASCEND_DOUBLES:%=$(PROGRAMS)/plugins/%)
