/* Adds two vectors with OpenCL, twice, in work-groups of 64 that overhang their end. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT 5003
#define LOCAL_SIZE 64
#define LAUNCHES 2
#define KEPT __attribute__((noinline, noclone))

static const char *source =
    "kernel void vector_add(global const float *a, global const float *b, global float *sum,\n"
    "                       int count) {\n"
    "    int i = get_global_id(0);\n"
    "    if (i < count)\n"
    "        sum[i] = a[i] + b[i];\n"
    "}\n";

static cl_context context;
static float a[COUNT], b[COUNT], sum[COUNT];

static void check(cl_int status, const char *what)
{
    if (status == CL_SUCCESS)
        return;
    fprintf(stderr, "%s: OpenCL error %d\n", what, status);
    exit(1);
}

/* PoCL finds room for the first at once, and for the others when they are first used. */
static KEPT cl_mem make_a(void)
{
    return clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, sizeof a, a, NULL);
}

static KEPT cl_mem make_b(void)
{
    return clCreateBuffer(context, CL_MEM_READ_ONLY, sizeof b, NULL, NULL);
}

static KEPT cl_mem make_sum(void)
{
    return clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof sum, NULL, NULL);
}

int main(void)
{
    cl_platform_id platform;
    cl_device_id device;
    check(clGetPlatformIDs(1, &platform, NULL), "platform");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL), "device");
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    check(clBuildProgram(program, 1, &device, "", NULL, NULL), "build");
    cl_kernel kernel = clCreateKernel(program, "vector_add", NULL);

    int count = COUNT, wrong = 0;
    for (int i = 0; i < COUNT; i++) {
        a[i] = (float)i;
        b[i] = (float)(2 * i);
    }
    cl_mem buffers[] = {make_a(), make_b(), make_sum()};
    check(clEnqueueWriteBuffer(queue, buffers[1], CL_FALSE, 0, sizeof b, b, 0, NULL, NULL),
          "write");
    for (cl_uint i = 0; i < 3; i++)
        check(clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[i]), "argument");
    check(clSetKernelArg(kernel, 3, sizeof count, &count), "argument");
    size_t local = LOCAL_SIZE, global = (COUNT / local + 1) * local;
    for (int i = 0; i < LAUNCHES; i++)
        check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, &local, 0, NULL, NULL),
              "run");
    check(clEnqueueReadBuffer(queue, buffers[2], CL_TRUE, 0, sizeof sum, sum, 0, NULL, NULL),
          "read");
    for (int i = 0; i < COUNT; i++)
        wrong += sum[i] != (float)(3 * i);
    for (int i = 0; i < 3; i++)
        clReleaseMemObject(buffers[i]);
    printf("%d wrong; %zu bytes each\n", wrong, LAUNCHES * sizeof sum);
    return 0;
}
