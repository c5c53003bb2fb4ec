$(call program,plugins/libze_loader.so.double,level_zero/loader_double.c,PROGRAM_CC,-shared -fPIC -O0 -Wno-unused-parameter)
$(call program,level-zero-user,level_zero/user.c,PROGRAM_CC,-DWITH_NEWER_CALLS -L$$(@D)/plugins -l:libze_loader.so.double $$(PROGRAM_RUNPATH))
$(PROGRAMS)/level-zero-user: $(PROGRAMS)/plugins/libze_loader.so.double
$(call x86_program,level-zero-real,level_zero/user.c,PROGRAM_CC,-lze_loader)
$(BUILD)/tidy/tests/programs/level_zero/%: TIDY_FLAGS += -DWITH_NEWER_CALLS -Wno-unused-parameter
