/* SPDX-License-Identifier: MIT */
/* How a job ends. */
#ifndef PUDICA_ENGINE_MACHINE_STATUS_H
#define PUDICA_ENGINE_MACHINE_STATUS_H

enum pudica_status {
  PUDICA_OK = 0,
  PUDICA_BAD_REQUEST = 1,  /* unknown operation or shape, wrong size, number out of range */
  PUDICA_BAD_KEY = 2,      /* the record is malformed, of the wrong kind or not authentic */
  PUDICA_WRONG_EPOCH = 3,  /* the record names another master key */
  PUDICA_BAD_ENVELOPE = 4, /* malformed, damaged or made for another import key */
  PUDICA_FAULT = 5,        /* the result failed its check, or the program was damaged */
  PUDICA_KEY_LOST = 6,     /* the registers do not hold the master key */
  PUDICA_CONTENDED = 7,    /* transactions kept aborting until the limit or the deadline */
  PUDICA_INTERRUPTED = 8,  /* the host refused a step */
};

#endif
