# Makes and installs inlinetrace's metadata for a kernel. Run it in the build tree, after the kernel and its modules:
#
#   make -C BUILD -f inlinetrace.mk [inlinetrace | inlinetrace_install | inlinetrace_clean]
#
# BTFGEN            the command (default: btfgen)
# BTFGEN_FLAGS      more flags for it, such as -j4 or --no-ranges
# INSTALL_MOD_PATH  the prefix that modules_install was given
# V=1               shows the commands and btfgen's summary

BTFGEN ?= btfgen
# A folder of its own: from Linux 7.4 on, the build tree has files with the names of ours.
INLINETRACE_OUTPUT ?= inlinetrace.out

ifeq ($(wildcard include/config/kernel.release),)
$(error $(CURDIR) is not a built kernel tree. Give make -C the folder that holds vmlinux)
endif
-include include/config/auto.conf
ifeq ($(CONFIG_DEBUG_INFO),)
$(error This kernel has no DWARF. Set CONFIG_DEBUG_INFO_DWARF5 and build it again)
endif
ifneq ($(CONFIG_DEBUG_INFO_REDUCED),)
$(error btfgen needs whole DWARF. Unset CONFIG_DEBUG_INFO_REDUCED and build again)
endif

inlinetrace_release := $(file < include/config/kernel.release)
inlinetrace_folder := $(INSTALL_MOD_PATH)/lib/modules/$(inlinetrace_release)/inlinetrace
# modules.order names .o files since Linux 6.2, and .ko files before.
inlinetrace_modules := $(if $(CONFIG_MODULES),$(patsubst %.o,%.ko,$(file < modules.order)))

ifeq ($(V),1)
inlinetrace_say = @:
else
inlinetrace_say = @$(if $(findstring s,$(firstword -$(MAKEFLAGS))),:,printf '  %-7s %s\n' $(1) '$(2)')
inlinetrace_quiet := --quiet
.SILENT:
endif

.PHONY: inlinetrace inlinetrace_install inlinetrace_clean
inlinetrace: $(INLINETRACE_OUTPUT)/vmlinux.sites

# The folder is made anew, so that a module that has left the build leaves no files. The shell reads the module list:
# written out here, a distribution's thousands of paths would pass the limit on one command's length.
$(INLINETRACE_OUTPUT)/vmlinux.sites: vmlinux $(wildcard modules.order) $(inlinetrace_modules)
	$(call inlinetrace_say,BTFGEN,$(INLINETRACE_OUTPUT))
	rm -rf '$(INLINETRACE_OUTPUT).new'
	$(BTFGEN) --split $(inlinetrace_quiet) $(BTFGEN_FLAGS) -o '$(INLINETRACE_OUTPUT).new' vmlinux \
		$(if $(inlinetrace_modules),$$(sed 's/\.o$$/.ko/' modules.order))
	rm -rf '$(INLINETRACE_OUTPUT)'
	mv '$(INLINETRACE_OUTPUT).new' '$(INLINETRACE_OUTPUT)'

# As root, inlinetrace trusts only files that no other user can write, hence the modes.
inlinetrace_install: inlinetrace
	$(call inlinetrace_say,INSTALL,$(inlinetrace_folder))
	rm -rf '$(inlinetrace_folder)'
	install -d -m 755 '$(inlinetrace_folder)'
	install -m 644 '$(INLINETRACE_OUTPUT)'/* '$(inlinetrace_folder)'

inlinetrace_clean:
	rm -rf '$(INLINETRACE_OUTPUT)' '$(INLINETRACE_OUTPUT).new'
