/* Takes the place of JBIG-KIT in a wheel. Distributions' libtiff links it, and its GPL would then
 * cover the wheel. These are the functions that libtiff names. Decoding fails, so libtiff refuses
 * such a file, and Stoker never writes one. None reads its arguments. */

int jbg_dec_in(void) {
  return -1;
}
const char* jbg_strerror(void) {
  return "Stoker's wheel cannot read JBIG. Convert the file";
}

void jbg_dec_init(void) {}
void jbg_dec_free(void) {}
void jbg_dec_getimage(void) {}
void jbg_dec_getsize(void) {}
void jbg_newlen(void) {}
void jbg_enc_init(void) {}
void jbg_enc_out(void) {}
void jbg_enc_free(void) {}
