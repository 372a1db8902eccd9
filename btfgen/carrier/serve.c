// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The carrier module: serves the files that it was built with, read-only, under /sys/kernel/inlinetrace.

#include <linux/kernel.h>
#include <linux/kobject.h>
#include <linux/module.h>
#include <linux/string.h>
#include <linux/sysfs.h>

#define MAX_FILES 8

struct carried_file {
	const char *name;
	const char *start;
	const char *end;
};

// In payload.S, which btfgen writes. A null name ends the table.
extern const struct carried_file carried_files[];

// The type of the read callback keeps changing, and control-flow integrity wants it exact. Kernels that changed it
// also have a ready-made callback for a buffer in `private`.
#ifdef BIN_ATTR_SIMPLE_RO
static BIN_ATTR_SIMPLE_RO(model);
#else
static ssize_t model_read(struct file *file, struct kobject *kobject, struct bin_attribute *attribute, char *buffer,
			  loff_t offset, size_t count)
{
	// sysfs has already cut the range to the attribute's size.
	memcpy(buffer, attribute->private + offset, count);
	return count;
}
static BIN_ATTR_RO(model, 0);
#endif

static struct bin_attribute attributes[MAX_FILES];
static struct kobject *folder;

static int __init carrier_init(void)
{
	int error = 0;
	int i;

	folder = kobject_create_and_add("inlinetrace", kernel_kobj);
	if (!folder)
		return -ENOMEM;
	for (i = 0; i < MAX_FILES && carried_files[i].name && !error; i++) {
		attributes[i] = bin_attr_model;
		attributes[i].attr.name = carried_files[i].name;
		attributes[i].private = (void *)carried_files[i].start;
		attributes[i].size = carried_files[i].end - carried_files[i].start;
		error = sysfs_create_bin_file(folder, &attributes[i]);
	}
	if (error)
		kobject_put(folder);
	return error;
}

// Removing the folder removes its files, and waits for readers that are inside the callback.
static void __exit carrier_exit(void)
{
	kobject_put(folder);
}

module_init(carrier_init);
module_exit(carrier_exit);
MODULE_DESCRIPTION("Inline-site metadata of this kernel, for inlinetrace");
MODULE_LICENSE("Dual MIT/GPL");
