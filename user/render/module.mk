# The assembler includes these, unseen by the compiler's dependency output.
$(foreach flavour,obj checked,$(BUILD)/$(flavour)/user/render/html_renderer.o): \
	$(wildcard user/render/page/*)
