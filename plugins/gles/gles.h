/* What the two halves of the OpenGL ES driver share. */
#pragma once

#define EGL_NO_X11
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES3/gl31.h>

#include <GLES2/gl2ext.h>

#include "plugins/gpu/driver.h"

/* Buffers and bindings hold whole vectors: a block with no room for one element is undefined. */
enum { VECTOR_BYTES = 16 };

struct gpu_driver {
    EGLDisplay display;
    PFNGLGETGRAPHICSRESETSTATUSEXTPROC reset_status; /* or NULL */
    EGLContext contexts[GPU_ROLES];                  /* they share their objects */
};
