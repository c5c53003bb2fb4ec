MARKS_PLUGINS := -L$(PROGRAMS)/plugins $$(PROGRAM_RUNPATH)
MARKS_LIBRARY := -Iinclude $(MARKS_PLUGINS) -l:$(SONAME)
NVTX_INCLUDES := -isystem $(RUNTIMES)/targets/x86_64-linux/include

$(PROGRAMS)/plugins/$(SONAME): $(BUILD)/$(SONAME)
	install -D $< $@

$(call program,marks,marks/marks.c,PROGRAM_CC,$(MARKS_LIBRARY))
$(PROGRAMS)/marks: $(PROGRAMS)/plugins/$(SONAME) include/memtrace.h
$(call program,stepping,marks/stepping.c,PROGRAM_CC,$(MARKS_LIBRARY))
$(PROGRAMS)/stepping: $(PROGRAMS)/plugins/$(SONAME) include/memtrace.h
$(call program,phases,phases.c,PROGRAM_CC,$(MARKS_LIBRARY))
$(PROGRAMS)/phases: $(PROGRAMS)/plugins/$(SONAME) include/memtrace.h
$(call program,page_cases,page_cases.c,PROGRAM_CC,$(MARKS_LIBRARY))
$(PROGRAMS)/page_cases: $(PROGRAMS)/plugins/$(SONAME) include/memtrace.h
$(call program,odd_text-plain,odd_text.c,PROGRAM_CC,$(MARKS_LIBRARY))
$(PROGRAMS)/odd_text-plain: $(PROGRAMS)/plugins/$(SONAME) include/memtrace.h
test-programs: $(PROGRAMS)/odd_text
$(PROGRAMS)/odd_text: $(PROGRAMS)/odd_text-plain
	$(RUN_TARGET) $< --respell >$@ && chmod +x $@

$(call program,plugins/libroctx64.so.double,marks/roctx_double.c,PROGRAM_CC,-shared -fPIC)
$(call program,roctx-user,marks/roctx_user.c,PROGRAM_CC,$(MARKS_PLUGINS) -l:libroctx64.so.double)
$(PROGRAMS)/roctx-user: $(PROGRAMS)/plugins/libroctx64.so.double

$(call program,mstx-user,marks/mstx_user.c,PROGRAM_CC,-ldl)
$(call program,plugins/libmstx-tool.so,marks/mstx_tool.c,PROGRAM_CC,-shared -fPIC)
$(PROGRAMS)/mstx-user $(PROGRAMS)/plugins/libmstx-tool.so: $(PROGRAM_SOURCE)/marks/mstx_double.h
$(PROGRAMS)/mstx-user: $(PROGRAM_SOURCE)/marks/mstx_loader.h

ifdef RUNTIMES
$(call program,nvtx-user,marks/nvtx_user.c,PROGRAM_CC,$(NVTX_INCLUDES) -ldl)
$(call program,plugins/libnvtx-tool.so,marks/nvtx_tool.c,PROGRAM_CC,$(NVTX_INCLUDES) -shared -fPIC)
$(call program,plugins/libnvToolsExt.so.double,marks/nvtx_library_double.c,PROGRAM_CC,$(NVTX_INCLUDES) -shared -fPIC -ldl)
$(call program,nvtx-library-user,marks/nvtx_user.c,PROGRAM_CC,$(NVTX_INCLUDES) -DNVTX_NO_IMPL $(MARKS_PLUGINS) -l:libnvToolsExt.so.double)
$(PROGRAMS)/nvtx-library-user: $(PROGRAMS)/plugins/libnvToolsExt.so.double
$(BUILD)/tidy/tests/programs/marks/%: TIDY_FLAGS += $(NVTX_INCLUDES)
else
UNBUILT_UNITS += $(wildcard tests/programs/marks/nvtx_*.c)
endif
