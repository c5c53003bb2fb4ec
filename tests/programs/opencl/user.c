/* A real OpenCL program, for PoCL. It checks what it computes. */
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

#include "../truth.h"

#define OK(call) MUST((call) == CL_SUCCESS)
#define BUFFER(flags, size) ALLOCATED(clCreateBuffer(context, flags, size, NULL, NULL), size)
#define SVM(flags, size) ALLOCATED(clSVMAlloc(context, flags, size, 0), size)
#define NO_EVENTS 0, NULL, NULL
#define ITEMS ((size_t)1024)
#define BYTES (ITEMS * sizeof(int))

static const cl_image_format RGBA_FLOAT = {CL_RGBA, CL_FLOAT};
static const cl_image_format RGBA_BYTE = {CL_RGBA, CL_UNSIGNED_INT8};
static const size_t ORIGIN[3];

static cl_platform_id platform;
static cl_device_id all_devices[8];
static cl_context context;
static cl_command_queue queue;

static void use_device(cl_device_id device)
{
    MUST(context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL));
    MUST(queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL));
}

static void start(void)
{
    cl_uint count;
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, COUNT_OF(all_devices), all_devices, &count));
    use_device(all_devices[0]);
}

static cl_mem part_of(cl_mem whole, cl_mem_flags flags, size_t offset, size_t size)
{
    cl_buffer_region region = {offset, size};
    cl_mem part = clCreateSubBuffer(whole, flags, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);
    MUST(part);
    return part;
}

static SITE void buffers(void)
{
    OK(clReleaseMemObject(releasing(BUFFER(0, 100))));
    ALLOCATED(clCreateBufferWithProperties(context, NULL, 0, 300, NULL, NULL), 300);
    note_failure(clCreateBuffer(context, 0, too_much(), NULL, NULL));
    note_failure(clCreateBuffer(context, 0, 0, NULL, NULL));
}

static SITE void references(void)
{
    cl_mem balanced = BUFFER(0, 1000), leaked = BUFFER(0, 2000);
    OK(clRetainMemObject(balanced));
    OK(clRetainMemObject(leaked));
    OK(clReleaseMemObject(balanced));
    OK(clReleaseMemObject(leaked));
    OK(clReleaseMemObject(releasing(balanced)));
}

static SITE void sub_buffers(void)
{
    cl_mem freed = BUFFER(0, MIB), kept = BUFFER(0, 4 * DEVICE_PAGE);
    cl_mem part = part_of(freed, 0, DEVICE_PAGE, DEVICE_PAGE);
    part_of(kept, 0, 0, DEVICE_PAGE);
    OK(clRetainMemObject(part));
    OK(clReleaseMemObject(freed));
    OK(clReleaseMemObject(kept));
    OK(clReleaseMemObject(part));
    OK(clReleaseMemObject(releasing(BUFFER(0, MIB)))); /* the peak holds both */
    releasing(freed);
    OK(clReleaseMemObject(part));
}

static SITE void images(void)
{
    cl_image_desc layers = {.image_type = CL_MEM_OBJECT_IMAGE2D_ARRAY,
                            .image_width = 7,
                            .image_height = 5,
                            .image_array_size = 3};
    cl_image_desc cube = {
        .image_type = CL_MEM_OBJECT_IMAGE3D, .image_width = 2, .image_height = 3, .image_depth = 4};
    cl_image_desc view = {
        .image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER, .image_width = 64, .buffer = BUFFER(0, 256)};
    ALLOCATED(clCreateImage(context, 0, &RGBA_FLOAT, &layers, NULL, NULL), 7 * 5 * 3 * 16);
    ALLOCATED(clCreateImageWithProperties(context, NULL, 0, &RGBA_BYTE, &cube, NULL, NULL), 96);
    ALLOCATED(clCreateImage3D(context, 0, &RGBA_BYTE, 3, 4, 5, 0, 0, NULL, NULL), 240);
    cl_mem flat = clCreateImage2D(context, 0, &RGBA_FLOAT, 9, 2, 0, NULL, NULL);
    OK(clReleaseMemObject(releasing(ALLOCATED(flat, 9 * 2 * 16))));
    MUST(clCreateImage(context, 0, &RGBA_BYTE, &view, NULL, NULL));
    OK(clReleaseMemObject(view.buffer));
    note_failure(clCreateImage(context, 0, NULL, &cube, NULL, NULL));
}

static SITE void svm(void)
{
    clSVMFree(context, releasing(SVM(CL_MEM_READ_WRITE, 500)));
    void *pair[] = {SVM(CL_MEM_READ_WRITE, 600), SVM(CL_MEM_READ_WRITE, 700)};
    releasing(pair[0]);
    releasing(pair[1]);
    OK(clEnqueueSVMFree(queue, 2, pair, NULL, NULL, NO_EVENTS));
    OK(clFinish(queue));
    cl_mem view =
        clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 800, SVM(CL_MEM_READ_WRITE, 800), NULL);
    MUST(view);
    note_failure(clSVMAlloc(context, CL_MEM_READ_WRITE, too_much(), 0));
}

/* The buffer keeps its context alive. */
static SITE void released_context(void)
{
    size_t size;
    use_device(all_devices[0]);
    cl_mem buffer = BUFFER(0, 900);
    OK(clReleaseCommandQueue(queue));
    OK(clReleaseContext(context));
    OK(clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, NULL));
    MUST(size == 900);
}

#define DEFINE_SITE(name, type, block) \
    static SITE type name(void)        \
    {                                  \
        return block;                  \
    }

DEFINE_SITE(on_first, cl_mem, BUFFER(0, 10))
DEFINE_SITE(on_second, cl_mem, BUFFER(0, 20))
DEFINE_SITE(on_assumed, cl_mem, BUFFER(0, 30))
DEFINE_SITE(on_learnt, cl_mem, BUFFER(0, 40))

static void devices(void)
{
    on_first();
    use_device(all_devices[1]);
    on_second();
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
    MUST(context = clCreateContextFromType(properties, CL_DEVICE_TYPE_ALL, NULL, NULL, NULL));
    on_assumed();
    MUST(clCreateCommandQueue(context, all_devices[1], 0, NULL));
    on_learnt();
}

DEFINE_SITE(input, cl_mem, BUFFER(CL_MEM_READ_ONLY, BYTES))
DEFINE_SITE(output, cl_mem, BUFFER(CL_MEM_WRITE_ONLY, BYTES))
DEFINE_SITE(whole, cl_mem, BUFFER(CL_MEM_READ_WRITE, 2 * BYTES))
DEFINE_SITE(shared, int *, SVM(CL_MEM_READ_WRITE, 2 * BYTES))
DEFINE_SITE(planted_leak, cl_mem, BUFFER(0, 12345))
DEFINE_SITE(picture, cl_mem,
            ALLOCATED(clCreateImage2D(context, 0, &RGBA_BYTE, 8, 8, 0, NULL, NULL), 256))

static cl_program build(void)
{
    const char *source = "kernel void scale(global const int *in, global int *out, int by)"
                         "{ out[get_global_id(0)] = in[get_global_id(0)] * by; }";
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    return program;
}

static void run(cl_kernel kernel)
{
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){ITEMS}, NULL, NO_EVENTS));
    OK(clFinish(queue));
}

static void set_arguments(cl_kernel kernel, cl_mem in, cl_mem out)
{
    OK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &in));
    OK(clSetKernelArg(kernel, 1, sizeof(cl_mem), &out));
    OK(clSetKernelArg(kernel, 2, sizeof(int), &(int){3}));
}

static SITE void kernels(void)
{
    int numbers[ITEMS] = {[5] = 7};
    cl_program program = build();
    cl_kernel kernel = clCreateKernel(program, "scale", NULL);
    cl_mem in = input(), out = output(), parent = whole();
    int *pointer = shared();
    OK(clEnqueueWriteBuffer(queue, in, CL_TRUE, 0, BYTES, numbers, NO_EVENTS));
    set_arguments(kernel, in, out);
    for (int step = 0; step < 3; step++) {
        run(kernel);
        planted_leak();
    }
    OK(clEnqueueReadBuffer(queue, out, CL_TRUE, 5 * sizeof(int), sizeof(int), numbers, NO_EVENTS));
    MUST(numbers[0] == 21);

    cl_kernel clone = clCloneKernel(kernel, NULL);
    OK(clSetKernelArgSVMPointer(clone, 1, pointer + ITEMS));
    OK(clReleaseKernel(kernel));
    run(clone);
    OK(clReleaseKernel(clone));

    char name[16];
    cl_mem part = part_of(parent, CL_MEM_WRITE_ONLY, BYTES, BYTES);
    OK(clCreateKernelsInProgram(program, 1, &kernel, NULL));
    OK(clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL));
    set_arguments(kernel, in, part);
    run(kernel);

    OK(clReleaseMemObject(part));
    OK(clReleaseMemObject(releasing(parent)));
    OK(clReleaseMemObject(releasing(in)));
    OK(clReleaseMemObject(releasing(out)));
    clSVMFree(context, releasing(pointer));
}

/* PoCL 3.1 crashes on a rectangular copy to a sub-buffer, so only the map is of one. */
static void buffer_commands(cl_mem in, cl_mem out)
{
    char bytes[256] = "pattern";
    cl_event event = NULL;
    OK(clEnqueueFillBuffer(queue, in, bytes, 4, 16, 400, NO_EVENTS));
    OK(clEnqueueCopyBuffer(queue, in, out, 16, 4, 200, NO_EVENTS));
    OK(clEnqueueWriteBufferRect(queue, in, CL_TRUE, ORIGIN, ORIGIN, (size_t[]){5, 3, 2}, 0, 0, 0, 0,
                                bytes, NO_EVENTS));
    OK(clEnqueueCopyBufferRect(queue, in, out, ORIGIN, (size_t[]){64, 0, 0}, (size_t[]){7, 3, 2}, 0,
                               0, 0, 0, NO_EVENTS));
    /* The fourteenth argument must get through the hook. */
    OK(clEnqueueReadBufferRect(queue, out, CL_TRUE, ORIGIN, ORIGIN, (size_t[]){11, 2, 1}, 0, 0, 0,
                               0, bytes, 0, NULL, &event));
    OK(clWaitForEvents(1, &event));
    cl_mem part = part_of(out, 0, 0, BYTES);
    void *mapped = clEnqueueMapBuffer(queue, part, CL_TRUE, CL_MAP_READ, 4, 60, NO_EVENTS, NULL);
    MUST(mapped && memcmp(mapped, "pat", 3) == 0);
    OK(clEnqueueUnmapMemObject(queue, part, mapped, NO_EVENTS));
    MUST(!clEnqueueMapBuffer(queue, out, CL_TRUE, CL_MAP_READ, 0, MIB, NO_EVENTS, NULL));
    MUST(clEnqueueCopyBuffer(queue, in, out, 0, 0, MIB, NO_EVENTS) == CL_INVALID_VALUE);
}

static void image_commands(cl_mem in, cl_mem image)
{
    cl_uint pixels[64] = {0};
    size_t pitch;
    OK(clEnqueueFillImage(queue, image, pixels, ORIGIN, (size_t[]){8, 8, 1}, NO_EVENTS));
    OK(clEnqueueWriteImage(queue, image, CL_TRUE, ORIGIN, (size_t[]){2, 1, 1}, 0, 0, pixels,
                           NO_EVENTS));
    OK(clEnqueueReadImage(queue, image, CL_TRUE, ORIGIN, (size_t[]){3, 1, 1}, 0, 0, pixels,
                          NO_EVENTS));
    OK(clEnqueueCopyImage(queue, image, picture(), ORIGIN, ORIGIN, (size_t[]){2, 2, 1}, NO_EVENTS));
    OK(clEnqueueCopyImageToBuffer(queue, image, in, ORIGIN, (size_t[]){5, 1, 1}, 0, NO_EVENTS));
    OK(clEnqueueCopyBufferToImage(queue, in, image, 0, ORIGIN, (size_t[]){3, 2, 1}, NO_EVENTS));
    MUST(clEnqueueMapImage(queue, image, CL_TRUE, CL_MAP_WRITE, ORIGIN, (size_t[]){7, 1, 1}, &pitch,
                           NULL, NO_EVENTS, NULL));
}

static void commands(void)
{
    cl_mem in = input();
    int *pointer = shared(), numbers[16];
    buffer_commands(in, whole());
    image_commands(in, picture());
    OK(clEnqueueSVMMemFill(queue, pointer, &(int){9}, sizeof(int), 128, NO_EVENTS));
    OK(clEnqueueSVMMemcpy(queue, CL_TRUE, numbers, pointer + 4, sizeof numbers, NO_EVENTS));
    MUST(numbers[15] == 9);
    OK(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, pointer, 32, NO_EVENTS));
    OK(clFinish(queue));
}

DEFINE_SITE(early, cl_mem, BUFFER(0, MIB))
DEFINE_SITE(late, cl_mem, BUFFER(0, 2 * MIB))
DEFINE_SITE(idle, cl_mem, BUFFER(0, 3 * MIB))
DEFINE_SITE(unused, cl_mem, BUFFER(0, 4 * MIB))
DEFINE_SITE(work, cl_mem, BUFFER(0, 8 * MIB))

static cl_mem filled(cl_mem buffer)
{
    OK(clEnqueueFillBuffer(queue, buffer, &(int){1}, sizeof(int), 0, BYTES, NO_EVENTS));
    return buffer;
}

static cl_mem scaled(cl_kernel kernel, cl_mem buffer, int times)
{
    set_arguments(kernel, buffer, buffer);
    while (times--)
        run(kernel);
    return buffer;
}

static void release(cl_mem buffer)
{
    OK(clFinish(queue));
    OK(clReleaseMemObject(releasing(buffer)));
}

/* Four buffers are held for nothing while `work` is in use. */
static void wasteful(void)
{
    cl_kernel kernel = clCreateKernel(build(), "scale", NULL);
    cl_mem sleeper = filled(idle()), done = filled(late()), waiting = early(), spare = unused();
    release(scaled(kernel, filled(work()), 15));
    release(scaled(kernel, filled(waiting), 1));
    release(scaled(kernel, sleeper, 1));
    release(done);
    release(spare);
}

static void thrifty(void)
{
    cl_kernel kernel = clCreateKernel(build(), "scale", NULL);
    release(filled(late()));
    release(scaled(kernel, filled(work()), 15));
    release(scaled(kernel, filled(early()), 1));
    release(scaled(kernel, filled(idle()), 1));
}

static void wait_for_attach(void)
{
    pause_at("ready");
}

SCENARIOS(SCENARIO(start), SCENARIO(buffers), SCENARIO(references), SCENARIO(sub_buffers),
          SCENARIO(images), SCENARIO(svm), SCENARIO(released_context), SCENARIO(devices),
          SCENARIO(kernels), SCENARIO(commands), SCENARIO(wasteful), SCENARIO(thrifty),
          SCENARIO(wait_for_attach))
