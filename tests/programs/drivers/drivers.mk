DRM_INCLUDES := -isystem /usr/include/libdrm -Itests/programs/drivers

$(call program,plugins/libkernel-double.so,drivers/kernel_double.c,PROGRAM_CC,-shared -fPIC)
$(call program,drivers-kernel,drivers/kernel_user.c,PROGRAM_CC,$(DRM_INCLUDES) -L$$(@D)/plugins -lkernel-double $$(PROGRAM_RUNPATH))
$(call program,drivers-nvidia,drivers/nvidia_user.c,PROGRAM_CC,-L$$(@D)/plugins -lkernel-double $$(PROGRAM_RUNPATH))
$(call program,drivers-interrupted,drivers/interrupted.c,PROGRAM_CC,$(DRM_INCLUDES) -fexceptions -fnon-call-exceptions -L$$(@D)/plugins -lkernel-double $$(PROGRAM_RUNPATH))
$(addprefix $(PROGRAMS)/drivers-,kernel nvidia interrupted): $(PROGRAMS)/plugins/libkernel-double.so
$(BUILD)/tidy/tests/programs/drivers/%: TIDY_FLAGS += $(DRM_INCLUDES)
