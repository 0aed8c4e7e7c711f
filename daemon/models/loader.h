/* The thread that loads and frees models. It sleeps until the folder changes or an order comes. */
#pragma once

#include "daemon/engine.h"

typedef struct td_loader td_loader;

typedef struct td_model_order td_model_order;
struct td_model_order {
    enum { TD_MODEL_LOAD, TD_MODEL_UNLOAD } kind;
    char name[TD_MAX_NAME + 1];

    /* On the loader's thread, which does not touch the order afterwards. */
    void (*done)(td_model_order *order, const td_error *failure);
    td_model_order *prev, *next;
};

/* Gives the engine its catalog, and returns once the folder has been loaded. Without a folder there
 * is no thread. Stop the loader even if this fails. */
td_code td_loader_start(td_engine *engine, td_loader **loader, td_error *error);

/* After the last request has finished. Takes NULL too. */
void td_loader_stop(td_loader *loader);

/* These return at once, and only the second needs a folder. */
void td_loader_refresh(td_loader *loader);
void td_loader_order(td_loader *loader, td_model_order *order);
