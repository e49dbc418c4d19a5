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

struct job_buffers {
	u8 key[PUDICA_KEY_MAX];
	u8 input[PUDICA_INPUT_MAX];
	u8 output[PUDICA_OUTPUT_MAX];
};

/* A long message gets a buffer of its own: the engine reads it twice, and it must not change. */
static int run_with_input(const struct pudica_ioc_run *batch, struct pudica_job *job,
			  const void __user *input, struct job_buffers *buffers)
{
	bool fits = job->input_size <= sizeof(buffers->input);
	u8 *copy = fits ? buffers->input : kvmalloc(job->input_size, GFP_KERNEL);
	int status;

	if (!copy)
		return -ENOMEM;
	job->input = copy;
	status =
		copy_from_user(copy, input, job->input_size) ? -EFAULT : pudica_cpu_run(batch, job);
	if (!fits)
		kvfree(copy);
	return status;
}

static int run_job(const struct pudica_ioc_run *batch, struct pudica_ioc_job __user *user,
		   struct job_buffers *buffers)
{
	struct pudica_ioc_job request;
	struct pudica_job job;
	int status;

	if (copy_from_user(&request, user, sizeof(request)))
		return -EFAULT;
	if (request.reserved)
		return -EINVAL;
	job = (struct pudica_job){
		.operation = request.operation,
		.key = buffers->key,
		.key_size = request.key_size,
		.input_size = request.input_size,
		.output = buffers->output,
		.output_size = min_t(u32, request.output_size, sizeof(buffers->output)),
		.deadline_ns = request.deadline_ns,
	};

	/* A switch on one CPU alone would leave two master keys in the machine. */
	if (job.operation == PUDICA_SWITCH || job.key_size > sizeof(buffers->key) ||
	    job.input_size > PUDICA_MESSAGE_MAX)
		status = PUDICA_BAD_REQUEST;
	else if (copy_from_user(buffers->key, u64_to_user_ptr(request.key), job.key_size))
		status = -EFAULT;
	else
		status = run_with_input(batch, &job, u64_to_user_ptr(request.input), buffers);
	if (status < 0)
		return status;

	if (status != PUDICA_OK)
		job.output_size = 0;
	if (copy_to_user(u64_to_user_ptr(request.output), buffers->output, job.output_size) ||
	    put_user(job.output_size, &user->output_size) || put_user(status, &user->status))
		return -EFAULT;
	return 0;
}

static int run_batch(const struct pudica_ioc_run *batch)
{
	struct pudica_ioc_job __user *jobs = u64_to_user_ptr(batch->jobs);
	struct job_buffers *buffers;
	int error = 0;
	u32 i;

	if (!batch->count || batch->count > PUDICA_BATCH_MAX ||
	    (batch->settings.features & ~pudica_cpus_features()))
		return -EINVAL;
	buffers = kmalloc(sizeof(*buffers), GFP_KERNEL);
	if (!buffers)
		return -ENOMEM;
	for (i = 0; i < batch->count && !error; i++)
		error = fatal_signal_pending(current) ? -EINTR : run_job(batch, &jobs[i], buffers);
	/* The output may be a decrypted message. */
	kfree_sensitive(buffers);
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
