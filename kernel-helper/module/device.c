// SPDX-License-Identifier: MIT
/* /dev/pudica: every byte from the caller is copied once, here, and every length is bounded. */
#include <linux/cred.h>
#include <linux/fs.h>
#include <linux/module.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "cpu.h"
#include "device.h"
#include "master.h"

union request {
	u32 version;
	struct pudica_ioc_state state;
	struct pudica_ioc_cpu cpu;
	struct pudica_ioc_load load;
	struct pudica_ioc_wipe wipe;
	struct pudica_ioc_run run;
	struct pudica_ioc_switch next;
};

/* Jobs that the engine gets together, so that it can run them side by side. */
struct group {
	u32 count;
	struct pudica_job jobs[PUDICA_GROUP_MAX];
	enum pudica_status statuses[PUDICA_GROUP_MAX];
	void __user *outputs[PUDICA_GROUP_MAX];
	size_t sizes[PUDICA_GROUP_MAX]; /* of the buffer that begins at each job's key */
};

/* The engine reads a long message twice, so it must have a copy that cannot change. */
static int add_job(struct group *group, const struct pudica_ioc_job __user *user)
{
	struct pudica_ioc_job request;
	size_t size;
	u8 *buffer;

	if (copy_from_user(&request, user, sizeof(request)))
		return -EFAULT;
	if (request.reserved)
		return -EINVAL;
	/*
	 * A switch on one CPU alone would leave two master keys in the machine.
	 * Such a job becomes an empty one, which the engine refuses.
	 */
	if (request.operation == PUDICA_SWITCH || request.key_size > PUDICA_KEY_MAX ||
	    request.input_size > PUDICA_MESSAGE_MAX)
		request = (struct pudica_ioc_job){ .output = request.output };
	request.output_size = min_t(u32, request.output_size, PUDICA_OUTPUT_MAX);
	size = request.key_size + request.input_size + request.output_size + 1;
	buffer = kvmalloc(size, GFP_KERNEL);
	if (!buffer)
		return -ENOMEM;
	group->outputs[group->count] = u64_to_user_ptr(request.output);
	group->sizes[group->count] = size;
	group->jobs[group->count++] = (struct pudica_job){
		.operation = request.operation,
		.key = buffer,
		.key_size = request.key_size,
		.input = buffer + request.key_size,
		.input_size = request.input_size,
		.output = buffer + request.key_size + request.input_size,
		.output_size = request.output_size,
		.deadline_ns = request.deadline_ns,
	};
	if (copy_from_user(buffer, u64_to_user_ptr(request.key), request.key_size) ||
	    copy_from_user(buffer + request.key_size, u64_to_user_ptr(request.input),
			   request.input_size))
		return -EFAULT;
	return 0;
}

static int report_job(const struct group *group, u32 i, struct pudica_ioc_job __user *user)
{
	u32 size = group->statuses[i] == PUDICA_OK ? group->jobs[i].output_size : 0;

	if (copy_to_user(group->outputs[i], group->jobs[i].output, size) ||
	    put_user(size, &user->output_size) || put_user(group->statuses[i], &user->status))
		return -EFAULT;
	return 0;
}

static int run_group(const struct pudica_ioc_run *batch, struct pudica_ioc_job __user *user,
		     u32 count)
{
	struct group group = { 0 };
	int error = fatal_signal_pending(current) ? -EINTR : 0;
	u32 i;

	for (i = 0; i < count && !error; i++)
		error = add_job(&group, &user[i]);
	if (!error)
		error = pudica_cpu_run(batch, group.jobs, group.statuses, count);
	for (i = 0; i < count && !error; i++)
		error = report_job(&group, i, &user[i]);
	/* An output may be a decrypted message. */
	for (i = 0; i < group.count; i++)
		kvfree_sensitive(group.jobs[i].key, group.sizes[i]);
	return error;
}

static int run_batch(const struct pudica_ioc_run *batch)
{
	struct pudica_ioc_job __user *jobs = u64_to_user_ptr(batch->jobs);
	int error = 0;
	u32 i;

	if (!batch->count || batch->count > PUDICA_BATCH_MAX ||
	    (batch->settings.features & ~pudica_cpus_features()))
		return -EINVAL;
	for (i = 0; i < batch->count && !error; i += PUDICA_GROUP_MAX)
		error = run_group(batch, &jobs[i], min_t(u32, batch->count - i, PUDICA_GROUP_MAX));
	return error;
}

static int serve(unsigned int command, union request *request)
{
	switch (command) {
	case PUDICA_IOC_STATE:
		if (request->state.abilities)
			return -EINVAL;
		pudica_master_report(&request->state);
		return 0;
	case PUDICA_IOC_CPU:
		return request->cpu.reserved ? -EINVAL : pudica_cpu_report(&request->cpu);
	case PUDICA_IOC_LOAD:
		return request->load.reserved ? -EINVAL : pudica_master_load(&request->load);
	case PUDICA_IOC_WIPE:
		if (request->wipe.reserved)
			return -EINVAL;
		pudica_master_wipe();
		return 0;
	case PUDICA_IOC_RUN:
		return run_batch(&request->run);
	case PUDICA_IOC_SWITCH:
		request->next.status = pudica_master_switch(request->next.record);
		return 0;
	default:
		return -ENOTTY;
	}
}

static long device_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	void __user *user = (void __user *)argument;
	size_t size = _IOC_SIZE(command);
	union request request = {};
	int error;

	if (_IOC_TYPE(command) != PUDICA_IOC_TYPE || size > sizeof(request))
		return -ENOTTY;

	if (copy_from_user(&request, user, size))
		error = -EFAULT;
	else if (request.version != PUDICA_ABI_VERSION)
		error = -EPROTO;
	else
		error = serve(command, &request);
	if (!error && (_IOC_DIR(command) & _IOC_READ) && copy_to_user(user, &request, size))
		error = -EFAULT;

	/* A load request holds the master key. */
	memzero_explicit(&request, sizeof(request));
	return error;
}

/* The node's mode says the same, but a mode can be changed by mistake. */
static int device_open(struct inode *inode, struct file *file)
{
	return uid_eq(current_euid(), GLOBAL_ROOT_UID) ? nonseekable_open(inode, file) : -EPERM;
}

static const struct file_operations device_operations = {
	.owner = THIS_MODULE,
	.open = device_open,
	.unlocked_ioctl = device_ioctl,
};

struct miscdevice pudica_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "pudica",
	.fops = &device_operations,
	.mode = 0600,
};
